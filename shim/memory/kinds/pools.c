/* The pieces that a program's pools declare through abi/warpguard_pool.h. */
#include <string.h>

#include "abi/warpguard_pool.h"
#include "shim/memory/state.h"

#define CALLS(X) X(cuGetExportTable, cuGetExportTable)

WATCHES(CALLS, pool_watches);

static bool is_block(const struct allocation *allocation)
{
    return allocation && !allocation->is_freed && allocation->kind != ALLOCATION_POOLED;
}

/* A piece lies inside one object. What the table does not know at all is an object by itself. */
static void piece_allocated(const void *piece, size_t size_bytes)
{
    struct range rest = {(uintptr_t)piece, (uintptr_t)piece + size_bytes};
    struct allocation model = {.start = rest.low, .size = size_bytes, .kind = ALLOCATION_POOLED};
    struct allocation *block;

    guard_lock();
    while ((block = table_first(&guard.table, false, rest)) && !is_block(block))
        rest.low = block->span.high;
    if (!block) {
        if (piece && rest.high <= INT64_MAX)
            guard_track(model);
    } else if (model.start >= block->object.low && rest.high <= block->object.high) {
        model.is_piece = true;
        model.is_read_only = block->is_read_only;
        guard_track(model);
        for (; block; block = table_first(&guard.table, false, rest)) {
            table_restrict(&guard.table, block, block->is_read_only, true);
            rest.low = block->span.high;
        }
    }
    guard_unlock();
}

static void piece_freed(const void *piece)
{
    const struct range first_byte = {(uintptr_t)piece, (uintptr_t)piece + 1};

    guard_lock();

    struct allocation *found = table_first(&guard.table, true, first_byte);

    if (!found)
        found = table_first(&guard.table, false, first_byte);
    if (found && found->kind == ALLOCATION_POOLED && found->start == first_byte.low &&
        !found->is_freed)
        guard_end(found);
    guard_unlock();
}

static CUresult watch_cuGetExportTable(const void **table, const CUuuid *name)
{
    static const struct warpguard_pool_table own = {piece_allocated, piece_freed};

    if (!table || !name || memcmp(name, WARPGUARD_POOL_TABLE, sizeof(*name)) != 0)
        return next_cuGetExportTable(table, name);
    *table = &own;
    return CUDA_SUCCESS;
}
