/* What a function's next legacy launch will have. The driver has no call that tells. */
#ifndef WARPGUARD_SHIM_BOUNDS_LEGACY_H
#define WARPGUARD_SHIM_BOUNDS_LEGACY_H

#include <cuda.h>

#include "abi/roster.h"

/* It ends with the function's binding. */
struct legacy_state {
    uint32_t shared_bytes;
    uint8_t packed[ROSTER_MAX_PARAM_BYTES];
};

/* All zero if nothing has been set. */
const struct legacy_state *legacy_find(CUfunction function);

#endif
