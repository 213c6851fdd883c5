/*
 * A definition dominates its uses. So what a branch has found out about a quantity is true of the
 * very word from which the later ones were made, but not of any that a join has from an earlier
 * turn.
 */
#include "flow/origins/ranges/cases.h"

#include "sass/logic.h"

enum {
    MOST_STEPS = 256, /* for a premise, and as many for a quantity */
    PREMISE_DEPTH = 12,
    CHOICE_DEPTH = 4, /* of the premise of a choice that a quantity is made from */
    QUANTITY_DEPTH = 8,
    OPERAND_DEPTH = 2,
};

static struct range range_in(const struct range_case *supposed, uint32_t index, uint32_t depth);
static void suppose(struct range_case *supposed, uint32_t index, bool holds, uint32_t depth);

static bool take_step(struct ranges *ranges, uint32_t depth)
{
    if (!depth || !ranges->steps_now || !ranges->steps_left)
        return false;
    ranges->steps_now--;
    ranges->steps_left--;
    return true;
}

static uint32_t rows_of(const struct range *inputs)
{
    uint32_t rows = UINT8_MAX;

    for (size_t i = 0; i < SASS_LOGIC_INPUTS; i++) {
        if (range_is_number(inputs[i]))
            rows &= inputs[i].low ? sass_rows_with(i) : UINT8_MAX - sass_rows_with(i);
    }
    return rows;
}

static struct range truth(bool may_fail, bool may_hold)
{
    return range_between(!may_fail, may_hold);
}

static bool may_compare(const struct quantity *comparison, uint32_t orders,
                        const struct range *inputs)
{
    return !range_is_empty(range_where(inputs[0], orders, inputs[1], comparison->is_signed));
}

/* Signed division adds the sign's bits first, which are all 0 for a small number. */
static const struct quantity *without_rounding(const struct ranges *ranges,
                                               const struct quantity *quantity)
{
    return quantity->kind == QUANTITY_SHIFT_RIGHT && quantity->input_count == 3 &&
                   graph_below(ranges, quantity, 0)->range.bits == 0
               ? graph_below(ranges, quantity, 2)
               : quantity;
}

/* If the sum's input `index` takes some bits away from the other, gives those. Otherwise 0. */
static uint32_t bits_taken(const struct ranges *ranges, const struct quantity *sum, uint32_t index)
{
    const struct quantity *part = graph_below(ranges, sum, index);
    uint32_t factor = graph_input(ranges, sum, index).factor;
    bool is_shift = part->kind == QUANTITY_SHIFT_RIGHT && part->input_count == 2;

    if (graph_input(ranges, sum, 1 - index).factor != 1 ||
        !(is_shift || (part->kind == QUANTITY_LOGIC && part->detail == LOGIC_A_AND_B)) ||
        !range_is_number(graph_below(ranges, part, 1)->range) ||
        without_rounding(ranges, graph_below(ranges, part, 0)) !=
            without_rounding(ranges, graph_below(ranges, sum, 1 - index)))
        return 0;

    uint32_t number = (uint32_t)graph_below(ranges, part, 1)->range.low;

    if (is_shift)
        return number < 32 && factor == UINT32_MAX << number ? factor : 0;
    return factor == UINT32_MAX ? number : 0;
}

static struct range add_rest(struct range range, const struct range *inputs, uint32_t first,
                             uint32_t count)
{
    for (uint32_t i = first; i < count; i++)
        range = range_add(range, inputs[i]);
    return range;
}

/* A remainder is often made as x - (x & mask), which intervals alone cannot follow. */
static struct range sum_of(const struct ranges *ranges, const struct quantity *sum,
                           const struct range *inputs)
{
    for (uint32_t i = 0; sum->input_count == 2 && i < 2; i++) {
        uint32_t taken = bits_taken(ranges, sum, i);

        if (taken)
            return range_of_bits(inputs[1 - i].bits & ~taken);
    }
    return add_rest(inputs[0], inputs, 1, sum->input_count);
}

static struct range compute(const struct ranges *ranges, const struct quantity *quantity,
                            const struct range *inputs)
{
    uint32_t detail = quantity->detail;

    switch (quantity->kind) {
    case QUANTITY_SUM:
        return sum_of(ranges, quantity, inputs);
    case QUANTITY_LOGIC:
        return range_combine(inputs, detail);
    case QUANTITY_PRODUCT:
        return add_rest(range_multiply(inputs[0], inputs[1]), inputs, 2, quantity->input_count);
    case QUANTITY_LOW_BYTES:
        return range_ranked(inputs[0]);
    case QUANTITY_SHIFT_RIGHT:
        return add_rest(range_shift_right(inputs[0], inputs[1], quantity->is_signed), inputs, 2,
                        quantity->input_count);
    case QUANTITY_SHIFT_LEFT:
        return range_shift_left(inputs[0], inputs[1]);
    case QUANTITY_HIGH_PRODUCT:
        return range_multiply_high(inputs[0], inputs[1], quantity->is_signed);
    case QUANTITY_LESSER:
    case QUANTITY_GREATER:
        return range_extreme(inputs[0], inputs[1], quantity->kind == QUANTITY_GREATER,
                             quantity->is_signed);
    case QUANTITY_COMPARISON:
        return truth(may_compare(quantity, SASS_ANY_ORDER - detail, inputs),
                     may_compare(quantity, detail, inputs));
    case QUANTITY_TABLE:
        return truth(rows_of(inputs) & ~detail, rows_of(inputs) & detail);
    default:
        return inputs[0];
    }
}

/* Each times its factor. False if one of them is never there. */
static bool find_inputs(const struct range_case *supposed, const struct quantity *quantity,
                        uint32_t depth, struct range inputs[3])
{
    for (uint32_t i = 0; i < 3; i++)
        inputs[i] = range_number(0);
    for (uint32_t i = 0; i < quantity->input_count; i++) {
        struct quantity_input input = graph_input(supposed->ranges, quantity, i);

        inputs[i] = range_in(supposed, input.quantity, depth);
        if (range_is_empty(inputs[i]))
            return false;
        inputs[i] = range_scale(inputs[i], input.factor);
    }
    return true;
}

static struct range choose(const struct range_case *supposed, const struct quantity *choice,
                           uint32_t depth)
{
    struct range range = RANGE_EMPTY;

    for (uint32_t i = 0; i < choice->input_count; i += 2) {
        struct range_case inner = *supposed;

        suppose(&inner, graph_input(inner.ranges, choice, i + 1).quantity, true, CHOICE_DEPTH);
        if (!inner.is_impossible)
            range = range_either(
                range, range_in(&inner, graph_input(inner.ranges, choice, i).quantity, depth));
    }
    return range;
}

static struct range evaluate(const struct range_case *supposed, const struct quantity *quantity,
                             uint32_t depth)
{
    struct range inputs[3];

    if (quantity->kind == QUANTITY_CHOICE)
        return choose(supposed, quantity, depth);
    return find_inputs(supposed, quantity, depth, inputs)
               ? compute(supposed->ranges, quantity, inputs)
               : RANGE_EMPTY;
}

static uint32_t finding_of(const struct range_case *supposed, uint32_t quantity)
{
    uint32_t i = 0;

    while (i < supposed->count && supposed->findings[i].quantity != quantity)
        i++;
    return i;
}

static struct range range_in(const struct range_case *supposed, uint32_t index, uint32_t depth)
{
    const struct quantity *quantity = &supposed->ranges->items[index];
    uint32_t found = finding_of(supposed, index);
    struct range range =
        found < supposed->count ? supposed->findings[found].range : quantity->range;

    if (!supposed->count || range.low >= range.high || quantity->kind <= QUANTITY_ELSEWHERE ||
        quantity->kind == QUANTITY_JOIN || !take_step(supposed->ranges, depth))
        return range;
    return range_both(range, evaluate(supposed, quantity, depth - 1));
}

/* A sum's input is what the others leave of it. A join is always noted, for counting turns. */
static void narrow(struct range_case *supposed, uint32_t index, struct range range, uint32_t depth)
{
    const struct quantity *quantity = &supposed->ranges->items[index];
    uint32_t found = finding_of(supposed, index);
    struct range before = range_in(supposed, index, 0);
    struct range inputs[3];

    range = range_both(before, range);
    supposed->is_impossible |= range_is_empty(range);
    if (supposed->is_impossible || found == CASE_MAX_FINDINGS)
        return;
    if (!range_equals(range, before) || quantity->kind == QUANTITY_JOIN) {
        supposed->findings[found] = (struct finding){index, range};
        supposed->count += found == supposed->count;
    }
    if (quantity->kind != QUANTITY_SUM || !take_step(supposed->ranges, depth) ||
        !find_inputs(supposed, quantity, 0, inputs))
        return;
    for (uint32_t i = 0; i < quantity->input_count; i++) {
        struct quantity_input input = graph_input(supposed->ranges, quantity, i);
        struct range others = range_add(inputs[(i + 1) % 3], inputs[(i + 2) % 3]);

        if (input.factor == 1 || input.factor == UINT32_MAX)
            narrow(supposed, input.quantity,
                   range_scale(range_add(range, range_scale(others, UINT32_MAX)), input.factor),
                   depth - 1);
    }
}

static void suppose_order(struct range_case *supposed, const struct quantity *comparison,
                          uint32_t orders)
{
    struct range operands[3];

    supposed->is_impossible |= !find_inputs(supposed, comparison, OPERAND_DEPTH, operands);
    for (uint32_t i = 0; i < 2 && !supposed->is_impossible; i++) {
        narrow(supposed, graph_input(supposed->ranges, comparison, i).quantity,
               range_where(operands[i], orders, operands[1 - i], comparison->is_signed),
               OPERAND_DEPTH);
        orders = (orders & SASS_EQUAL) | (orders & SASS_LESS) << 2 | orders >> 2;
    }
}

/* An input is known if it is the same in every row that is left. */
static void suppose_rows(struct range_case *supposed, const struct quantity *table, uint32_t rows,
                         uint32_t depth)
{
    struct range inputs[SASS_LOGIC_INPUTS];

    rows &= find_inputs(supposed, table, 0, inputs) ? rows_of(inputs) : 0;
    supposed->is_impossible |= !rows;
    for (uint32_t i = 0; i < SASS_LOGIC_INPUTS && !supposed->is_impossible; i++) {
        uint32_t with = rows & sass_rows_with(i);

        if (!with || with == rows)
            suppose(supposed, graph_input(supposed->ranges, table, i).quantity, with, depth);
    }
}

static void suppose(struct range_case *supposed, uint32_t index, bool holds, uint32_t depth)
{
    const struct quantity *predicate = &supposed->ranges->items[index];
    struct range range = range_in(supposed, index, 0);

    supposed->is_impossible |=
        range_is_empty(range) || (range_is_number(range) && (range.low != 0) != holds);
    if (supposed->is_impossible || index == QUANTITY_TRUE || !take_step(supposed->ranges, depth))
        return;
    if (predicate->kind == QUANTITY_TABLE)
        suppose_rows(supposed, predicate, holds ? predicate->detail : ~predicate->detail,
                     depth - 1);
    else if (predicate->kind == QUANTITY_COMPARISON)
        suppose_order(supposed, predicate,
                      holds ? predicate->detail : SASS_ANY_ORDER - predicate->detail);
}

static void clear(struct range_case *supposed, struct ranges *ranges)
{
    supposed->ranges = ranges;
    supposed->is_impossible = false;
    supposed->count = 0;
    ranges->steps_now = MOST_STEPS;
}

void case_start(struct range_case *supposed, struct ranges *ranges, uint32_t premise, bool holds)
{
    clear(supposed, ranges);
    suppose(supposed, premise, holds, PREMISE_DEPTH);
}

struct range case_range(const struct range_case *supposed, uint32_t quantity)
{
    supposed->ranges->steps_now = MOST_STEPS;
    return supposed->is_impossible ? RANGE_EMPTY : range_in(supposed, quantity, QUANTITY_DEPTH);
}

struct range case_evaluate(struct ranges *ranges, const struct quantity *quantity)
{
    struct range_case any;

    clear(&any, ranges);
    return evaluate(&any, quantity, quantity->kind == QUANTITY_CHOICE ? QUANTITY_DEPTH : 0);
}
