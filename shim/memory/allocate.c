/* The calls that allocate. Plain and pitched memory is fenced, and the rest only tracked. */
#include "shim/memory/books/layout.h"
#include "shim/memory/heap.h"
#include "shim/report.h"

/* clang-format off */
#define CALLS(X) \
    X(cuMemAlloc_v2, cuMemAlloc_v2) \
    X(cuMemAllocPitch_v2, cuMemAllocPitch_v2) \
    X(cuMemAllocManaged, cuMemAllocManaged) \
    X(cuMemAllocHost_v2, cuMemAllocHost_v2) \
    X(cuMemHostAlloc, cuMemHostAlloc) \
    X(cuMemAllocAsync, cuMemAllocAsync) \
    X(cuMemAllocAsync_ptsz, cuMemAllocAsync) \
    X(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync) \
    X(cuMemAllocFromPoolAsync_ptsz, cuMemAllocFromPoolAsync) \
    X(cuMemMap, cuMemMap) \
    X(cuMemAddressReserve, cuMemAddressReserve) \
    X(cuGraphAddMemAllocNode, cuGraphAddMemAllocNode) \
    X(cuGraphAddNode, cuGraphAddNode) \
    X(cuGraphAddNode_v2, cuGraphAddNode_v2) \
    X(cuGraphAddNode_v3, cuGraphAddNode_v3)
/* clang-format on */

WATCHES(CALLS, allocate_watches);

/* False leaves it to the driver, which then also gives the program its own errors. */
static bool fence(CUdeviceptr *address, uint64_t size, enum allocation_kind kind)
{
    if (!address || size == 0)
        return false;
    guard_lock();

    struct heap *heap = guard.has_faulted ? NULL : heap_current();
    const struct allocation model = {.size = size, .kind = kind, .allocated_at = guard_callers()};
    const struct allocation *allocation = heap ? heap_allocate(heap, model) : NULL;

    if (allocation) {
        *address = allocation->start;
        report_count(TALLY_ALLOCATIONS);
        if (allocation->region->is_shared)
            report_count(TALLY_SHARING);
    }
    guard_unlock();
    return allocation;
}

/* If memory runs out the allocation is not tracked, and the driver alone judges its use. */
static CUresult track(uint64_t address, uint64_t size, enum allocation_kind kind)
{
    struct allocation model = {
        .span = {address, address + size}, .start = address, .size = size, .kind = kind};
    struct error ignored;
    CUdevice device;

    if (size == 0)
        return CUDA_SUCCESS;
    /* The program's own mappings and a pool's memory outlive every context. */
    if (kind != ALLOCATION_MAPPED && kind != ALLOCATION_STREAM_ORDERED)
        model.context = driver_current_context();
    guard_lock();
    if (kind != ALLOCATION_PINNED && driver.cuCtxGetDevice(&device) == CUDA_SUCCESS)
        heap_admit_device(device);
    model.allocated_at = guard_callers();
    if (table_add(&guard.table, &model, &guard.unfenced, &ignored))
        report_count(TALLY_ALLOCATIONS);
    report_count(TALLY_UNFENCED);
    guard_unlock();
    return CUDA_SUCCESS;
}

/* Addresses that are now in use, although the driver may not say so yet. */
static CUresult forget(uint64_t address, uint64_t size)
{
    guard_lock();
    table_forget(&guard.table, (struct range){address, address + size});
    guard_unlock();
    return CUDA_SUCCESS;
}

static CUresult watch_cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    if (fence(address, size, ALLOCATION_PLAIN))
        return CUDA_SUCCESS;

    CUresult result = next_cuMemAlloc_v2(address, size);

    return result == CUDA_SUCCESS && address ? track(*address, size, ALLOCATION_PLAIN) : result;
}

static CUresult watch_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width_bytes,
                                         size_t height, unsigned element_bytes)
{
    bool is_usual = pitch && width_bytes <= INT32_MAX / 2 && height <= UINT32_MAX &&
                    (element_bytes == 4 || element_bytes == 8 || element_bytes == 16);
    size_t own_pitch = align_up(width_bytes, LAYOUT_ALIGNMENT);

    if (is_usual && fence(address, own_pitch * height, ALLOCATION_PITCHED)) {
        *pitch = own_pitch;
        return CUDA_SUCCESS;
    }

    CUresult result = next_cuMemAllocPitch_v2(address, pitch, width_bytes, height, element_bytes);

    return result == CUDA_SUCCESS && address && pitch
               ? track(*address, *pitch * height, ALLOCATION_PITCHED)
               : result;
}

static CUresult watch_cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    CUresult result = next_cuMemAllocManaged(address, size, flags);

    return result == CUDA_SUCCESS ? track(*address, size, ALLOCATION_MANAGED) : result;
}

static CUresult watch_cuMemAllocHost_v2(void **address, size_t size)
{
    CUresult result = next_cuMemAllocHost_v2(address, size);

    return result == CUDA_SUCCESS ? track((uintptr_t)*address, size, ALLOCATION_PINNED) : result;
}

static CUresult watch_cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    CUresult result = next_cuMemHostAlloc(address, size, flags);

    return result == CUDA_SUCCESS ? track((uintptr_t)*address, size, ALLOCATION_PINNED) : result;
}

/* What is allocated under capture is the graph's, and lives only while that runs. */
static CUresult track_in_stream(CUresult result, const CUdeviceptr *address, size_t size,
                                CUstream stream)
{
    CUstreamCaptureStatus status;

    if (result != CUDA_SUCCESS)
        return result;
    if (driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
        status != CU_STREAM_CAPTURE_STATUS_NONE)
        return forget(*address, size);
    return track(*address, size, ALLOCATION_STREAM_ORDERED);
}

#define DEFINE_STREAM_ORDERED(suffix, default_stream)                                              \
    static CUresult watch_cuMemAllocAsync##suffix(CUdeviceptr *address, size_t size,               \
                                                  CUstream stream)                                 \
    {                                                                                              \
        return track_in_stream(next_cuMemAllocAsync##suffix(address, size, stream), address, size, \
                               stream ? stream : default_stream);                                  \
    }                                                                                              \
    static CUresult watch_cuMemAllocFromPoolAsync##suffix(CUdeviceptr *address, size_t size,       \
                                                          CUmemoryPool pool, CUstream stream)      \
    {                                                                                              \
        return track_in_stream(next_cuMemAllocFromPoolAsync##suffix(address, size, pool, stream),  \
                               address, size, stream ? stream : default_stream);                   \
    }

DEFINE_STREAM_ORDERED(, NULL)
DEFINE_STREAM_ORDERED(_ptsz, CU_STREAM_PER_THREAD)

static CUresult watch_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                               CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    guard_lock();

    bool is_ours = space_has(&guard.space, address);

    guard_unlock();

    CUresult result =
        is_ours ? CUDA_ERROR_INVALID_VALUE : next_cuMemMap(address, size, offset, handle, flags);

    return result == CUDA_SUCCESS ? track(address, size, ALLOCATION_MAPPED) : result;
}

static CUresult watch_cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                          CUdeviceptr hint, unsigned long long flags)
{
    CUresult result = next_cuMemAddressReserve(address, size, alignment, hint, flags);

    return result == CUDA_SUCCESS ? forget(*address, size) : result;
}

static CUresult watch_cuGraphAddMemAllocNode(CUgraphNode *added, CUgraph graph,
                                             const CUgraphNode *parents, size_t parent_count,
                                             CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    CUresult result = next_cuGraphAddMemAllocNode(added, graph, parents, parent_count, params);

    return result == CUDA_SUCCESS ? forget(params->dptr, params->bytesize) : result;
}

static CUresult note_node(CUresult result, const CUgraphNodeParams *params)
{
    return result == CUDA_SUCCESS && params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC
               ? forget(params->alloc.dptr, params->alloc.bytesize)
               : result;
}

static CUresult watch_cuGraphAddNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *parents,
                                     size_t parent_count, CUgraphNodeParams *params)
{
    CUresult result = guard_check_node(params);

    if (result == CUDA_SUCCESS)
        result = next_cuGraphAddNode(added, graph, parents, parent_count, params);
    return note_node(result, params);
}

#define DEFINE_ADD_NODE(name)                                                                      \
    static CUresult watch_##name(CUgraphNode *added, CUgraph graph, const CUgraphNode *parents,    \
                                 const CUgraphEdgeData *edges, size_t parent_count,                \
                                 CUgraphNodeParams *params)                                        \
    {                                                                                              \
        CUresult result = guard_check_node(params);                                                \
                                                                                                   \
        if (result == CUDA_SUCCESS)                                                                \
            result = next_##name(added, graph, parents, edges, parent_count, params);              \
        return note_node(result, params);                                                          \
    }

DEFINE_ADD_NODE(cuGraphAddNode_v2)
DEFINE_ADD_NODE(cuGraphAddNode_v3)
