/* Waiting as the driver does before it frees. */
#ifndef WARPGUARD_SHIM_MEMORY_CONTEXT_H
#define WARPGUARD_SHIM_MEMORY_CONTEXT_H

#include "shim/memory/state.h"

/* Waits for all work that may use the context's memory. Call it without the guard's lock. */
MUST_CHECK CUresult context_wait(CUcontext context);

#endif
