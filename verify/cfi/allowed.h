/* What a site's check may use. */
#ifndef WARPGUARD_VERIFY_CFI_ALLOWED_H
#define WARPGUARD_VERIFY_CFI_ALLOWED_H

#include "verify/machine/listing.h"

/* Fills in all of the listing but its code. Rejects a register that is called dead and is not. */
MUST_CHECK bool verify_allowed(struct verifier *verifier, uint32_t site_index,
                               struct listing *listing);

#endif
