/* The part of a roster that only a module with bounds checks has. For roster.c alone. */
#ifndef WARPGUARD_ABI_ROSTER_BOUNDS_H
#define WARPGUARD_ABI_ROSTER_BOUNDS_H

#include "abi/roster.h"

MUST_CHECK bool roster_put_bounds(struct buffer *out, const struct roster *roster,
                                  struct error *error);
/* The roster has its kernels by now. */
MUST_CHECK bool roster_take_bounds(struct bytes *rest, struct roster *roster, struct error *error);

#endif
