/* What load.c offers beside its hooks. */
#ifndef WARPGUARD_SHIM_LOAD_H
#define WARPGUARD_SHIM_LOAD_H

#include <cuda.h>

#include "common/digest.h"

/* Registers and counts a module that is loaded already, from an image that a rule admits. */
MUST_CHECK bool load_accept_unmodified(CUmodule handle, const void *image,
                                       const struct digest *digest, unsigned gpu_sm,
                                       struct error *error);

#endif
