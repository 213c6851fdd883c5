/*
 * Abstract interpretation over intervals, as in Cousot and Cousot. Quantities that rest on each
 * other start empty, and grow until one more round changes nothing: then, by induction over a run,
 * each has every word that it can be. A further round from such ranges is right too, and narrower.
 */
#include "flow/origins/ranges.h"

#include "flow/origins/ranges/cases.h"
#include "flow/origins/ranges/loops.h"

enum {
    STEPS_PER_INSN = 512,
    LEAST_STEPS = 1 << 16,
    CHANGES_BEFORE_WIDENING = 4,
    GROWING_ROUNDS = 32,
    NARROWING_ROUNDS = 6,
};

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    free(ranges->inputs);
    free(ranges->paths);
    free(ranges->path.items);
    free(ranges->open.items);
    free(ranges->roots.items);
}

static struct range evaluate(struct ranges *ranges, uint32_t index)
{
    ranges->steps_left -= ranges->steps_left > 0;
    return ranges->items[index].kind == QUANTITY_JOIN
               ? loop_evaluate(ranges, index)
               : case_evaluate(ranges, &ranges->items[index]);
}

static struct range grow(struct ranges *ranges, uint32_t index)
{
    struct quantity *quantity = &ranges->items[index];

    if (quantity->kind != QUANTITY_JOIN)
        return evaluate(ranges, index);
    if (range_equals(quantity->range, RANGE_ANY))
        return RANGE_ANY;

    struct range range = range_either(quantity->range, evaluate(ranges, index));

    if (range_equals(range, quantity->range) || quantity->changes++ < CHANGES_BEFORE_WIDENING)
        return range;
    return loop_widen(ranges, index, range);
}

/* Returns whether nothing changed. */
static bool run_round(struct ranges *ranges, const uint64_t *members, size_t count,
                      struct range (*update)(struct ranges *, uint32_t))
{
    bool is_steady = true;

    for (size_t i = 0; i < count; i++) {
        uint32_t index = ~(uint32_t)members[i];
        struct range range = update(ranges, index);

        is_steady &= range_equals(range, ranges->items[index].range);
        ranges->items[index].range = range;
    }
    return is_steady;
}

static int compare_members(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Members go by time. Of one instruction's quantities, the later made are inputs of the others. */
static void solve_cycle(struct ranges *ranges, const uint32_t *indexes, size_t count)
{
    uint64_t *members = origin_array(ranges->nodes->context, count, sizeof(*members));
    bool is_steady = false;

    if (!members)
        return;
    for (size_t i = 0; i < count; i++)
        members[i] = (uint64_t)ranges->items[indexes[i]].time << 32 | ~indexes[i];
    ARRAY_SORT(members, count, compare_members);
    for (uint32_t i = 0; i < GROWING_ROUNDS && !is_steady && ranges->steps_left; i++)
        is_steady = run_round(ranges, members, count, grow);
    for (size_t i = 0; i < count && !is_steady; i++)
        ranges->items[indexes[i]].range = RANGE_ANY;
    for (uint32_t i = 0; i < NARROWING_ROUNDS; i++) {
        if (run_round(ranges, members, count, evaluate) || !ranges->steps_left)
            break;
    }
    free(members);
}

/* `visit` is a quantity's place among the open ones, plus 1. */
static void open_quantity(struct ranges *ranges, uint32_t index)
{
    struct origin_context *context = ranges->nodes->context;

    graph_expand(ranges, index);

    struct quantity *quantity = &ranges->items[index];

    while (!quantity->is_solved && quantity->visit && ranges->roots.count &&
           ranges->roots.items[ranges->roots.count - 1] > quantity->visit)
        ranges->roots.count--;
    if (quantity->is_solved || quantity->visit)
        return;
    origin_add(context, &ranges->open, index);
    quantity->visit = (uint32_t)ranges->open.count;
    origin_add(context, &ranges->roots, quantity->visit);
    origin_add(context, &ranges->path, index);
    origin_add(context, &ranges->path, 0);
}

static void close_quantity(struct ranges *ranges, uint32_t index)
{
    struct quantity *quantity = &ranges->items[index];
    size_t first = quantity->visit - 1;

    if (ranges->roots.items[ranges->roots.count - 1] != quantity->visit)
        return;
    ranges->roots.count--;
    if (ranges->open.count - first > 1 || quantity->kind == QUANTITY_JOIN)
        solve_cycle(ranges, ranges->open.items + first, ranges->open.count - first);
    else
        quantity->range = evaluate(ranges, index);
    while (ranges->open.count > first)
        ranges->items[ranges->open.items[--ranges->open.count]].is_solved = true;
}

/*
 * Gabow's search for strong components. The path has pairs: a quantity, and how many of its inputs
 * have been opened.
 */
static bool solve(struct ranges *ranges, uint32_t wanted)
{
    struct flow_list *path = &ranges->path;

    open_quantity(ranges, wanted);
    while (path->count && origin_spend(ranges->nodes->context, 1)) {
        uint32_t index = path->items[path->count - 2];
        uint32_t next = path->items[path->count - 1]++;

        if (next < ranges->items[index].input_count) {
            open_quantity(ranges, graph_input(ranges, &ranges->items[index], next).quantity);
        } else {
            path->count -= 2;
            close_quantity(ranges, index);
        }
    }
    return !ranges->nodes->context->failed;
}

struct range range_of_address(struct ranges *ranges, const struct sass_access *access,
                              uint32_t time, bool careful)
{
    const struct flow_function *function = ranges->nodes->context->function;
    const uint32_t registers[] = {access->base, access->uniform_base};
    struct range address = range_number((uint32_t)access->offset);
    struct range_case running;

    if (!ranges->count)
        ranges->steps_left = LEAST_STEPS + (uint64_t)STEPS_PER_INSN *
                                               (function->end - function->start) / SASS_INSN_BYTES;
    if (!graph_start(ranges))
        return RANGE_ANY;

    uint32_t premise = careful ? graph_premise(ranges, time) : QUANTITY_TRUE;

    if (!solve(ranges, premise))
        return RANGE_ANY;
    case_start(&running, ranges, premise, true);
    for (size_t i = 0; i < ARRAY_LENGTH(registers); i++) {
        if (registers[i] == SASS_NO_REGISTER)
            continue;

        uint32_t quantity = graph_operand(ranges, registers[i], time);

        if (!solve(ranges, quantity))
            return RANGE_ANY;

        struct range part = case_range(&running, quantity);

        if (range_is_empty(part))
            return part;
        address = range_add(address, range_scale(part, i == 0 ? access->scale : 1));
    }
    return address;
}
