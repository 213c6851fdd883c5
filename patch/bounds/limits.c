/* Gathers what the shim is to work out for a kernel at each launch. */
#include "patch/bounds/planner.h"

static bool is_sum(const struct bounds_origin *origin, const struct flow_sum *sum)
{
    bool same = origin->word_count == sum->count;

    for (uint32_t i = 0; same && i < sum->count; i++)
        same = origin->words[i].where == sum->words[i].where &&
               origin->words[i].is_variable == sum->words[i].is_variable &&
               origin->words[i].negated == sum->words[i].negated;
    return same;
}

bool add_origin(struct planner *planner, const struct flow_sum *sum, bool stores, uint32_t *origin)
{
    struct bounds_layout *layout = &planner->layout;

    for (*origin = 0; *origin < layout->origin_count; ++*origin) {
        if (layout->origins[*origin].stores == stores && is_sum(&layout->origins[*origin], sum))
            return true;
    }
    if (layout->private_bytes + 2 * sizeof(struct bounds_range) > planner->layout_room) {
        *origin = FLOW_NONE;
        return true;
    }

    struct bounds_origin *added = ARRAY_PUSH(layout->origins, layout->origin_count, planner->error);
    uint32_t place;

    if (!added)
        return false;
    *added = (struct bounds_origin){.stores = stores, .word_count = sum->count};
    for (uint32_t i = 0; i < sum->count; i++)
        added->words[i] = sum->words[i];
    return add_limit(planner, (struct bounds_limit){.kind = LIMIT_OBJECT, .origin = *origin},
                     &place);
}

bool add_limit(struct planner *planner, struct bounds_limit limit, uint32_t *place)
{
    struct bounds_layout *layout = &planner->layout;
    uint32_t size = limit.kind == LIMIT_OBJECT ? sizeof(struct bounds_range) : sizeof(uint32_t);

    for (size_t i = 0; i < layout->limit_count; i++) {
        const struct bounds_limit *other = &layout->limits[i];

        *place = other->place;
        if (other->kind == limit.kind && other->origin == limit.origin && other->low == limit.low &&
            other->high == limit.high)
            return true;
    }
    *place = 0;
    limit.place = (uint32_t)align_up(layout->private_bytes, size < 8 ? size : 8);
    if (limit.place + size > planner->layout_room)
        return true;

    struct bounds_limit *added = ARRAY_PUSH(layout->limits, layout->limit_count, planner->error);

    if (!added)
        return false;
    *added = limit;
    *place = limit.place;
    layout->private_bytes = limit.place + size;
    return true;
}

uint32_t covering_limit(const struct planner *planner, uint32_t origin, int32_t low, int32_t high)
{
    const struct bounds_limit *best = NULL;

    for (size_t i = 0; i < planner->layout.limit_count; i++) {
        const struct bounds_limit *limit = &planner->layout.limits[i];

        if (limit->kind == LIMIT_OBJECT && limit->origin == origin && limit->low <= low &&
            limit->high >= high && (!best || limit->high - limit->low < best->high - best->low))
            best = limit;
    }
    return best ? best->place : 0;
}
