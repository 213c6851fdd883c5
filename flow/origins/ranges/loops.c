/*
 * The compiler steps an address by itself, and ends the loop by some other counter. So a join that
 * takes a step on each turn is bounded by the number of turns that any such counter allows.
 */
#include "flow/origins/ranges/loops.h"

#include "flow/origins/ranges/cases.h"
#include "sass/logic.h"

enum {
    MAX_ADDITIONS = 4, /* in one step */
    MAX_TABLES = 4,    /* between an edge and its comparison */
    FAR = 1 << 20,     /* beyond any shared address, and far from wrapping around */
};

/* Which of a join's two pairs of inputs comes by a loop's only way back, or FLOW_NONE. */
static uint32_t way_back(const struct ranges *ranges, const struct quantity *join)
{
    const struct tree *tree = ranges->nodes->tree;

    for (uint32_t i = 0; join->detail != 0 && join->input_count == 4 && i < 2; i++) {
        uint32_t from = origin_predecessor(tree->context, join->detail, i);

        if (tree_dominates(tree, join->time, tree->blocks[from].start))
            return 2 * i;
    }
    return FLOW_NONE;
}

/* What must be added to `join` to make `sum`. False if it is not made so. */
static bool find_step(const struct ranges *ranges, const struct quantity *join,
                      const struct quantity *sum, uint32_t depth, struct range *step)
{
    *step = range_number(0);
    if (sum == join)
        return true;
    for (uint32_t i = 0; depth && sum->kind == QUANTITY_SUM && i < sum->input_count; i++) {
        if (graph_input(ranges, sum, i).factor != 1 ||
            !find_step(ranges, join, graph_below(ranges, sum, i), depth - 1, step))
            continue;
        for (uint32_t k = 0; k < sum->input_count; k++) {
            struct range added = graph_below(ranges, sum, k)->range;

            if (range_is_empty(added))
                return false;
            if (k != i)
                *step = range_add(*step, range_scale(added, graph_input(ranges, sum, k).factor));
        }
        *step = range_as(*step, true);
        return step->low > -FAR && step->high < FAR;
    }
    return false;
}

/* A counter moves one way, and lay in its finding each time that the loop went back. */
static int64_t count_turns(const struct range_case *going_back, const struct quantity *join,
                           uint32_t back)
{
    const struct ranges *ranges = going_back->ranges;
    int64_t turns = FAR;

    for (uint32_t i = 0; i < going_back->count; i++) {
        const struct quantity *counter = &ranges->items[going_back->findings[i].quantity];
        struct range range = going_back->findings[i].range;
        struct range step;

        if (counter->kind != QUANTITY_JOIN || counter->detail != join->detail || range.ranked ||
            range.high - range.low >= FAR ||
            !find_step(ranges, counter, graph_below(ranges, counter, back), MAX_ADDITIONS, &step) ||
            (step.low <= 0 && step.high >= 0))
            continue;

        int64_t allowed = (range.high - range.low) / (step.low > 0 ? step.low : -step.high) + 1;

        turns = allowed < turns ? allowed : turns;
    }
    return turns;
}

/* All that `step` can add up to in at most so many turns. */
static struct range all_steps(struct range step, int64_t turns)
{
    struct range sum =
        range_between(step.low < 0 ? step.low * turns : 0, step.high > 0 ? step.high * turns : 0);

    return range_both(sum, range_of_bits(step.bits | -step.bits));
}

struct range loop_evaluate(struct ranges *ranges, uint32_t index)
{
    const struct quantity *join = &ranges->items[index];
    uint32_t back = way_back(ranges, join);
    struct range range = RANGE_EMPTY;
    struct range first = RANGE_EMPTY;
    int64_t turns = FAR;
    struct range step;

    for (uint32_t i = 0; i < join->input_count; i += 2) {
        struct range_case taken;

        case_start(&taken, ranges, graph_input(ranges, join, i + 1).quantity, true);

        struct range input = case_range(&taken, graph_input(ranges, join, i).quantity);

        range = range_either(range, input);
        if (i != back)
            first = input;
        else if (!taken.is_impossible)
            turns = count_turns(&taken, join, back);
    }
    if (turns == FAR || range_is_empty(first) ||
        !find_step(ranges, join, graph_below(ranges, join, back), MAX_ADDITIONS, &step))
        return range;
    return range_both(range, range_add(first, all_steps(step, turns)));
}

/* Where a loop that ends at an equality leaves its counter. Empty if `predicate` does not say. */
static struct range range_at_end(const struct ranges *ranges, const struct quantity *join,
                                 const struct quantity *predicate, uint32_t depth)
{
    struct range range = RANGE_EMPTY;
    struct range step;

    for (uint32_t i = 0; depth && i < predicate->input_count && range_is_empty(range); i++) {
        const struct quantity *input = graph_below(ranges, predicate, i);

        if (predicate->kind == QUANTITY_TABLE)
            range = range_at_end(ranges, join, input, depth - 1);
        else if (predicate->kind == QUANTITY_COMPARISON &&
                 (predicate->detail == SASS_EQUAL ||
                  predicate->detail == SASS_ANY_ORDER - SASS_EQUAL) &&
                 !range_is_empty(graph_below(ranges, predicate, 1 - i)->range) &&
                 find_step(ranges, join, input, MAX_ADDITIONS, &step))
            range = range_add(graph_below(ranges, predicate, 1 - i)->range,
                              range_scale(step, UINT32_MAX));
    }
    return range;
}

struct range loop_widen(const struct ranges *ranges, uint32_t index, struct range grown)
{
    const struct quantity *join = &ranges->items[index];
    uint32_t back = way_back(ranges, join);
    struct range wide = RANGE_EMPTY;

    if (grown.low < -FAR || grown.high > FAR)
        return RANGE_ANY;
    if (back != FLOW_NONE)
        wide = range_at_end(ranges, join, graph_below(ranges, join, back + 1), MAX_TABLES);
    if (range_is_empty(wide) || (wide.low >= join->range.low && wide.high <= join->range.high))
        wide = (struct range){
            .low = grown.low == join->range.low ? grown.low
                   : grown.low >= 0             ? 0
                                                : -FAR,
            .high = grown.high == join->range.high ? grown.high
                    : grown.high < 0               ? -1
                                                   : FAR,
        };
    wide.bits = grown.bits | -grown.bits;
    return range_either(grown, wide);
}
