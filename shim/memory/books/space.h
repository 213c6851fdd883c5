/*
 * Addresses for fenced pages. They come from a few large reservations, the lanes, each at a random
 * place. A lane is used once from end to end and never given back, so no address serves twice.
 */
#ifndef WARPGUARD_SHIM_MEMORY_BOOKS_SPACE_H
#define WARPGUARD_SHIM_MEMORY_BOOKS_SPACE_H

#include "shim/memory/books/table.h"

#define SPACE_LANE_BYTES (UINT64_C(256) << 30)
#define SPACE_MIN_FENCE_BYTES (UINT64_C(8) << 20)
#define SPACE_MAX_FENCE_BYTES (UINT64_C(256) << 20)

enum {
    SPACE_OPEN_LANES = 8,
    SPACE_LANE_LIMIT = 128, /* a quarter of a process's address space */
};

/* Reserves `size` bytes, at `hint` if it can, and gives their address or 0. */
typedef uint64_t space_reserver(uint64_t size, uint64_t hint);

/* A zeroed one is empty. */
struct space {
    struct range unused[SPACE_OPEN_LANES];
    struct range lanes[SPACE_LANE_LIMIT];
    size_t lane_count;
};

/*
 * Finds a place for `size` bytes, a multiple of `page_bytes`. `span` is that place with the fence
 * on each side of it, which is as long as the place itself, within the limits above.
 */
MUST_CHECK bool space_take(struct space *space, space_reserver *reserve, uint64_t size,
                           uint64_t page_bytes, uint64_t *address, struct range *span,
                           struct error *error);

bool space_has(const struct space *space, uint64_t address);

#endif
