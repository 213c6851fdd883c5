/* What the kinds of memory need of each other. */
#ifndef WARPGUARD_SHIM_MEMORY_KINDS_KINDS_H
#define WARPGUARD_SHIM_MEMORY_KINDS_KINDS_H

#include "shim/memory/state.h"

bool graphs_is_capturing(CUstream stream);

extern _Atomic long graphs_capture_count;

static inline bool graphs_any_capture(void)
{
    return graphs_capture_count > 0;
}

void graphs_track_captured(uint64_t start, uint64_t size);

/* Host memory may have another address on the GPU. */
void imports_track_device_address(struct allocation host);

/* As abi/warpguard_pool.h has it. A piece may turn out to be smaller than it was declared. */
void pools_trim(const void *piece, size_t size_bytes);
void pools_freed(const void *piece);

/* Whether the call in progress is one of PyTorch's allocator, which cuts up what it gets. */
bool torch_is_calling(void);

/* The rest need the guard's lock. */
void pools_add(struct piece *piece);
void graphs_end_captured(uint64_t start);
void imports_end_device_address(uint64_t host_start);
void variables_end_context(CUcontext context);

#endif
