/* The program's own virtual memory calls. Its mappings outlive every context. */
#include "shim/memory/state.h"

/* clang-format off */
#define CALLS(X) \
    X(cuMemAddressReserve, cuMemAddressReserve) \
    X(cuMemMap, cuMemMap) \
    X(cuMemSetAccess, cuMemSetAccess)
/* clang-format on */

WATCHES(CALLS, mapping_watches);

/* Ranges, each under its end. One that was freed stays until another overlaps it. */
static struct ordered reservations;

static struct range *first_reservation(struct range range)
{
    struct ordered_cursor cursor;
    struct range *first = ordered_first(&reservations, range.low, &cursor);

    return first && first->low < range.high ? first : NULL;
}

static CUresult watch_cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                          CUdeviceptr hint, unsigned long long flags)
{
    CUresult result = next_cuMemAddressReserve(address, size, alignment, hint, flags);

    if (result != CUDA_SUCCESS)
        return result;

    const struct range range = {*address, *address + size};
    struct range *kept;

    guard_lock();
    table_forget(&guard.table, range);
    while ((kept = first_reservation(range))) {
        ordered_remove(&reservations, kept->high);
        free(kept);
    }
    if ((kept = malloc(sizeof(*kept))))
        *kept = range;
    if (kept && !ordered_insert(&reservations, range.high, kept))
        free(kept);
    guard_unlock();
    return result;
}

static CUresult watch_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                               CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    guard_lock();

    bool is_ours = space_has(&guard.space, address);
    const struct range *reservation = first_reservation((struct range){address, address + 1});
    const struct allocation model = {.start = address,
                                     .size = size,
                                     .kind = ALLOCATION_MAPPED,
                                     .owner = reservation ? reservation->low : 0};

    guard_unlock();

    CUresult result =
        is_ours ? CUDA_ERROR_INVALID_VALUE : next_cuMemMap(address, size, offset, handle, flags);

    if (result == CUDA_SUCCESS)
        guard_track(model);
    return result;
}

/* A mapping is read-only if no GPU may write to it. Where they differ, the hardware decides. */
static void set_rights(struct allocation *mapping, const CUmemAccessDesc *access)
{
    uint64_t device = UINT64_C(1) << (unsigned)access->location.id % 64;

    if (access->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return;
    mapping->writers &= ~device;
    if (access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        mapping->writers |= device;
    table_restrict(&guard.table, mapping, !mapping->writers, mapping->is_pool);
}

static CUresult watch_cuMemSetAccess(CUdeviceptr address, size_t size,
                                     const CUmemAccessDesc *access, size_t count)
{
    CUresult result = next_cuMemSetAccess(address, size, access, count);
    struct range rest = {address, address + size};
    struct allocation *mapping;

    guard_lock();
    while (result == CUDA_SUCCESS && (mapping = table_first(&guard.table, false, rest))) {
        bool is_whole = mapping->span.low >= address && mapping->span.high <= rest.high;

        rest.low = mapping->span.high;
        for (size_t i = 0; mapping->kind == ALLOCATION_MAPPED && !mapping->is_freed && i < count;
             i++)
            if (is_whole || access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
                set_rights(mapping, &access[i]);
    }
    guard_unlock();
    return result;
}
