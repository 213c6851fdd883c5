/*
 * Modules that the CUDA 11 runtime loads through the driver's private tables. It gets their
 * functions and variables through public calls, so those calls are answered from a twin: the same
 * image, loaded through admit(). The original stays loaded, and none of its functions can be
 * launched.
 */
#ifndef WARPGUARD_SHIM_ADOPT_ADOPT_H
#define WARPGUARD_SHIM_ADOPT_ADOPT_H

#include <cuda.h>

/* The module that answers for this one, which is itself unless it has a twin or now gets one. */
CUmodule adopt_resolve(CUmodule module);

#endif
