/* What the calls that allocate and free need of the other kinds of memory. */
#ifndef WARPGUARD_SHIM_MEMORY_KINDS_KINDS_H
#define WARPGUARD_SHIM_MEMORY_KINDS_KINDS_H

#include "shim/memory/state.h"

bool graphs_is_capturing(CUstream stream);
void graphs_track_captured(uint64_t start, uint64_t size);

/* Host memory may have another address on the GPU. */
void imports_track_device_address(struct allocation host);

/* The rest need the guard's lock. */
void graphs_end_captured(uint64_t start);
void imports_end_device_address(uint64_t host_start);
void variables_end_context(CUcontext context);

#endif
