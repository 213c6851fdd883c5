/* Objects that a kernel is likely to load pointers to. It checks each, so a wrong one is only slow.
 */
#ifndef WARPGUARD_SHIM_BOUNDS_GUESSES_H
#define WARPGUARD_SHIM_BOUNDS_GUESSES_H

#include "shim/bounds/plan.h"

/* What a guess's variable was last seen to hold, or some other number. */
uint64_t guesses_read(const struct seat *seat, const struct plan_origin *origin);

/* Before a launch into `stream`: now and then, has that fetch the variables for later launches. */
void guesses_refresh(struct seat *seat, CUstream stream);

#endif
