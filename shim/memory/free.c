/* The calls that free. */
#include "shim/memory/books/lookup.h"
#include "shim/memory/context.h"
#include "shim/memory/heap.h"
#include "shim/memory/kinds/kinds.h"
#include "shim/process.h"

/* clang-format off */
#define CALLS(X) \
    X(cuMemFree_v2, cuMemFree_v2) \
    X(cuMemFreeAsync, cuMemFreeAsync) \
    X(cuMemFreeAsync_ptsz, cuMemFreeAsync) \
    X(cuMemFreeHost, cuMemFreeHost) \
    X(cuMemUnmap, cuMemUnmap)
/* clang-format on */

WATCHES(CALLS, free_watches);

enum {
    DEVICE_KINDS = 1 << ALLOCATION_PLAIN | 1 << ALLOCATION_PITCHED | 1 << ALLOCATION_MANAGED |
                   1 << ALLOCATION_STREAM_ORDERED | 1 << ALLOCATION_EXTERNAL |
                   1 << ALLOCATION_GRAPH,
};

/* One call, from before the driver or the wait until after it. */
struct release {
    const char *call;
    unsigned kinds;
    uint64_t address;
    bool is_ours;      /* the address is in the guard's space, where the driver has no say */
    CUcontext context; /* of a fenced allocation that the call may free, or NULL */
    uint64_t mark;     /* another thread may be given the address as soon as it is free */
};

static struct release begin(const char *call, unsigned kinds, uint64_t address)
{
    struct release release = {.call = call, .kinds = kinds, .address = address};
    struct finding finding;

    guard_lock();
    release.is_ours = space_has(&guard.space, address);
    release.mark = guard.table.last_serial;
    if (release.is_ours && !judge_free(&guard.table, address, kinds, &finding))
        release.context = table_find(&guard.table, address)->context;
    guard_unlock();
    return release;
}

/* Diagnostic mode has nothing to go on with, and gives the driver's usual error. */
static CUresult reject(const struct release *release, const struct finding *finding)
{
    CUresult result = guard_report(release->call, finding);

    return result == CUDA_SUCCESS ? CUDA_ERROR_INVALID_VALUE : result;
}

/* It is judged again, since another thread may have freed it during the wait. */
static CUresult end_fenced(const struct release *release, CUresult waited)
{
    struct finding finding;

    if (waited != CUDA_SUCCESS)
        return waited;
    guard_lock();

    CUresult result = judge_free(&guard.table, release->address, release->kinds, &finding)
                          ? reject(release, &finding)
                          : heap_free(table_find(&guard.table, release->address));

    guard_unlock();
    return result;
}

static void mark_freed(const struct release *release, uint64_t size)
{
    struct allocation *allocation;

    for (uint64_t at = release->address;
         at - release->address < size && (allocation = table_find(&guard.table, at));) {
        at = allocation->span.high;
        if (allocation->is_freed || allocation->is_placed || allocation->is_merged ||
            allocation->serial > release->mark)
            continue;
        if (allocation->kind == ALLOCATION_PINNED)
            imports_end_device_address(allocation->start);
        guard_end(allocation);
    }
}

/* The driver knows all that it placed, so a free is wrong only if the driver says so. */
static CUresult end_unfenced(const struct release *release, uint64_t size, CUresult result)
{
    struct finding finding;

    guard_lock();
    if (result == CUDA_SUCCESS)
        mark_freed(release, size);
    else if (process.config.guard && result == CUDA_ERROR_INVALID_VALUE && release->address &&
             judge_free(&guard.table, release->address, release->kinds, &finding))
        result = reject(release, &finding);
    guard_unlock();
    return result;
}

static CUresult watch_cuMemFree_v2(CUdeviceptr address)
{
    struct release release = begin("cuMemFree", DEVICE_KINDS, address);

    if (!release.is_ours)
        return end_unfenced(&release, 1, next_cuMemFree_v2(address));
    return end_fenced(&release, release.context ? context_wait(release.context) : CUDA_SUCCESS);
}

/* A stream cannot unmap, so the caller waits for it. A graph can free only what a graph allocated.
 */
static CUresult wait_for_stream(CUstream stream)
{
    CUstreamCaptureStatus status;
    CUresult result = driver.cuStreamIsCapturing(stream, &status);

    if (result != CUDA_SUCCESS)
        return result;
    return status == CU_STREAM_CAPTURE_STATUS_NONE ? driver.cuStreamSynchronize(stream)
                                                   : CUDA_ERROR_INVALID_VALUE;
}

static CUresult free_in_stream(__typeof__(cuMemFreeAsync) *next, CUdeviceptr address,
                               CUstream stream)
{
    struct release release = begin("cuMemFreeAsync", DEVICE_KINDS, address);

    if (release.is_ours)
        return end_fenced(&release, release.context ? wait_for_stream(stream) : CUDA_SUCCESS);

    CUresult result = next(address, stream);

    if (result != CUDA_SUCCESS || !lookup_pointer(&guard.table, address).is_lent ||
        !graphs_is_capturing(stream))
        return end_unfenced(&release, 1, result);
    guard_lock();
    graphs_end_captured(address);
    guard_unlock();
    return result;
}

static CUresult watch_cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    return free_in_stream(next_cuMemFreeAsync, address, stream);
}

static CUresult watch_cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream)
{
    return free_in_stream(next_cuMemFreeAsync_ptsz, address,
                          stream ? stream : CU_STREAM_PER_THREAD);
}

static CUresult watch_cuMemFreeHost(void *address)
{
    struct release release = begin("cuMemFreeHost", 1 << ALLOCATION_PINNED, (uintptr_t)address);

    return release.is_ours ? end_fenced(&release, CUDA_SUCCESS)
                           : end_unfenced(&release, 1, next_cuMemFreeHost(address));
}

static CUresult watch_cuMemUnmap(CUdeviceptr address, size_t size)
{
    struct release release = begin("cuMemUnmap", 1 << ALLOCATION_MAPPED, address);

    return release.is_ours ? end_fenced(&release, CUDA_SUCCESS)
                           : end_unfenced(&release, size, next_cuMemUnmap(address, size));
}
