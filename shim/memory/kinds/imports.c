/* Memory that the program, another process or another API allocated, and the driver only maps. */
#include "shim/memory/kinds/kinds.h"

/* clang-format off */
#define CALLS(X) \
    X(cuMemHostRegister, cuMemHostRegister_v2) \
    X(cuMemHostRegister_v2, cuMemHostRegister_v2) \
    X(cuMemHostUnregister, cuMemHostUnregister) \
    X(cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2) \
    X(cuIpcOpenMemHandle_v2, cuIpcOpenMemHandle_v2) \
    X(cuIpcCloseMemHandle, cuIpcCloseMemHandle) \
    X(cuMemPoolImportPointer, cuMemPoolImportPointer) \
    X(cuExternalMemoryGetMappedBuffer, cuExternalMemoryGetMappedBuffer) \
    X(cuGraphicsResourceGetMappedPointer_v2, cuGraphicsResourceGetMappedPointer_v2) \
    X(cuGraphicsUnmapResources, cuGraphicsUnmapResources) \
    X(cuGraphicsUnmapResources_ptsz, cuGraphicsUnmapResources) \
    X(cuGraphicsUnregisterResource, cuGraphicsUnregisterResource)
/* clang-format on */

WATCHES(CALLS, import_watches);

/* Most systems give host memory one address, and are spared the search for a second. */
static _Atomic bool has_second_addresses;

void imports_track_device_address(struct allocation host)
{
    CUdeviceptr address;

    if (driver.cuMemHostGetDevicePointer_v2(&address, (void *)host.start, 0) != CUDA_SUCCESS ||
        address == host.start)
        return;
    has_second_addresses = true;
    guard_track((struct allocation){.start = address,
                                    .size = host.size,
                                    .kind = ALLOCATION_REGISTERED,
                                    .is_read_only = host.is_read_only,
                                    .owner = host.start,
                                    .context = host.context});
}

void imports_end_device_address(uint64_t host_start)
{
    if (has_second_addresses)
        guard_end_owned(ALLOCATION_REGISTERED, host_start);
}

static CUresult note_registered(CUresult result, void *address, size_t size, unsigned flags)
{
    const struct allocation model = {.start = (uintptr_t)address,
                                     .size = size,
                                     .kind = ALLOCATION_REGISTERED,
                                     .is_read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY,
                                     .context = driver_current_context()};

    if (result == CUDA_SUCCESS) {
        guard_track(model);
        imports_track_device_address(model);
    }
    return result;
}

static CUresult watch_cuMemHostRegister(void *address, size_t size, unsigned flags)
{
    return note_registered(next_cuMemHostRegister(address, size, flags), address, size, flags);
}

static CUresult watch_cuMemHostRegister_v2(void *address, size_t size, unsigned flags)
{
    return note_registered(next_cuMemHostRegister_v2(address, size, flags), address, size, flags);
}

static void end_at(enum allocation_kind kind, uint64_t address)
{
    struct allocation *allocation = table_find(&guard.table, address);

    if (allocation && allocation->kind == kind && !allocation->is_freed)
        guard_end(allocation);
}

static CUresult watch_cuMemHostUnregister(void *address)
{
    CUresult result = next_cuMemHostUnregister(address);

    if (result != CUDA_SUCCESS)
        return result;
    guard_lock();
    end_at(ALLOCATION_REGISTERED, (uintptr_t)address);
    imports_end_device_address((uintptr_t)address);
    guard_unlock();
    return result;
}

/* Only the driver knows the size. A handle that is opened again gives the same address. */
static CUresult note_opened(CUresult result, const CUdeviceptr *address, CUcontext context)
{
    CUdeviceptr start;
    size_t size;

    if (result != CUDA_SUCCESS ||
        driver.cuMemGetAddressRange_v2(&start, &size, *address) != CUDA_SUCCESS)
        return result;
    guard_lock();

    const struct allocation *known = table_find(&guard.table, start);

    if (!known || known->is_freed || known->start != start || known->size != size)
        guard_track((struct allocation){
            .start = start, .size = size, .kind = ALLOCATION_EXTERNAL, .context = context});
    guard_unlock();
    return result;
}

static CUresult watch_cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle,
                                         unsigned flags)
{
    return note_opened(next_cuIpcOpenMemHandle(address, handle, flags), address,
                       driver_current_context());
}

static CUresult watch_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle,
                                            unsigned flags)
{
    return note_opened(next_cuIpcOpenMemHandle_v2(address, handle, flags), address,
                       driver_current_context());
}

static CUresult watch_cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool pool,
                                             CUmemPoolPtrExportData *data)
{
    return note_opened(next_cuMemPoolImportPointer(address, pool, data), address, NULL);
}

/* The driver counts how often a handle is open. */
static CUresult watch_cuIpcCloseMemHandle(CUdeviceptr address)
{
    CUresult result = next_cuIpcCloseMemHandle(address);
    CUdeviceptr start;
    size_t size;

    guard_lock();
    if (result == CUDA_SUCCESS &&
        driver.cuMemGetAddressRange_v2(&start, &size, address) != CUDA_SUCCESS)
        end_at(ALLOCATION_EXTERNAL, address);
    guard_unlock();
    return result;
}

/* Two buffers may show the same part of the memory. cuMemFree() ends one. */
static CUresult watch_cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, CUexternalMemory memory,
                                                      const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part)
{
    CUresult result = next_cuExternalMemoryGetMappedBuffer(address, memory, part);

    if (result == CUDA_SUCCESS)
        guard_track_merged((struct allocation){.start = *address,
                                               .size = part->size,
                                               .kind = ALLOCATION_EXTERNAL,
                                               .context = driver_current_context()});
    return result;
}

static CUresult watch_cuGraphicsResourceGetMappedPointer_v2(CUdeviceptr *address, size_t *size,
                                                            CUgraphicsResource resource)
{
    size_t own_size;

    if (!size)
        size = &own_size;

    CUresult result = next_cuGraphicsResourceGetMappedPointer_v2(address, size, resource);

    if (result == CUDA_SUCCESS && address)
        guard_track_merged((struct allocation){.start = *address,
                                               .size = *size,
                                               .kind = ALLOCATION_EXTERNAL,
                                               .owner = (uintptr_t)resource,
                                               .context = driver_current_context()});
    return result;
}

static CUresult note_unmapped(CUresult result, unsigned count, CUgraphicsResource *resources)
{
    for (unsigned i = 0; result == CUDA_SUCCESS && i < count; i++)
        guard_end_owned(ALLOCATION_EXTERNAL, (uintptr_t)resources[i]);
    return result;
}

static CUresult watch_cuGraphicsUnmapResources(unsigned count, CUgraphicsResource *resources,
                                               CUstream stream)
{
    return note_unmapped(next_cuGraphicsUnmapResources(count, resources, stream), count, resources);
}

static CUresult watch_cuGraphicsUnmapResources_ptsz(unsigned count, CUgraphicsResource *resources,
                                                    CUstream stream)
{
    return note_unmapped(next_cuGraphicsUnmapResources_ptsz(count, resources, stream), count,
                         resources);
}

static CUresult watch_cuGraphicsUnregisterResource(CUgraphicsResource resource)
{
    return note_unmapped(next_cuGraphicsUnregisterResource(resource), 1, &resource);
}
