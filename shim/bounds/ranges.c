#include "shim/bounds/ranges.h"

bool ranges_add(struct ranges *ranges, struct bounds_range range, struct error *error)
{
    struct bounds_range *added = ARRAY_PUSH(ranges->items, ranges->count, error);

    if (added)
        *added = range;
    return added;
}

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct bounds_range *)left)->start,
                   ((const struct bounds_range *)right)->start);
}

void ranges_merge(struct ranges *ranges)
{
    struct bounds_range *items = ranges->items;
    size_t count = 0;

    ARRAY_SORT(items, ranges->count, compare_starts);
    for (size_t i = 0; i < ranges->count; i++) {
        if (count == 0 || items[count - 1].end < items[i].start)
            items[count++] = items[i];
        else if (items[count - 1].end < items[i].end)
            items[count - 1].end = items[i].end;
    }
    ranges->count = count;
}

/* The index of the first range that ends after `address`, or else their count. */
static size_t search(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0;

    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (range_end(ranges->items[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ranges_touch(const struct ranges *ranges, struct bounds_range range)
{
    size_t first = search(ranges, range.start);

    return first < ranges->count && ranges->items[first].start < range.end;
}

bool ranges_cover(const struct ranges *ranges, struct bounds_range range)
{
    for (size_t i = search(ranges, range.start);
         i < ranges->count && ranges->items[i].start <= range.start; i++) {
        range.start = range_end(ranges->items[i]);
        if (range.start >= range.end)
            return true;
    }
    return false;
}
