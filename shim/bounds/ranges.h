/* Lists of address ranges. */
#ifndef WARPGUARD_SHIM_BOUNDS_RANGES_H
#define WARPGUARD_SHIM_BOUNDS_RANGES_H

#include "abi/bounds.h"
#include "common/bytes.h"

/* A zeroed one is empty. */
struct ranges {
    struct bounds_range *items;
    size_t count;
};

static inline uint64_t range_end(struct bounds_range range)
{
    return range.end & ~BOUNDS_READ_ONLY;
}

MUST_CHECK bool ranges_add(struct ranges *ranges, struct bounds_range range, struct error *error);
void ranges_free(struct ranges *ranges);

/* Puts them in order and apart, as the next two need. */
void ranges_merge(struct ranges *ranges);
bool ranges_touch(const struct ranges *ranges, struct bounds_range range);
bool ranges_cover(const struct ranges *ranges, struct bounds_range range);

#endif
