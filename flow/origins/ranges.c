#include "flow/origins/ranges.h"

enum {
    SPECIAL_LANE = 0x00,
    SPECIAL_THREAD_X = 0x21,
    SPECIAL_THREAD_Y = 0x22,
    SPECIAL_THREAD_Z = 0x23,
    LAST_LANE = 31,
    MAX_THREADS_Z = 64,
    RANK_SHIFT = 24,
    IN_PROGRESS = 1, /* the index of a range that says nothing */
};

static const struct range anything = {0, UINT32_MAX, UINT32_MAX, false};

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    free(ranges->path.items);
}

static int64_t least(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t most(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

static uint32_t bits_up_to(uint64_t number)
{
    return number >> 31 ? UINT32_MAX : number ? UINT32_MAX >> __builtin_clz((uint32_t)number) : 0;
}

/* The bits from the lowest that is set. */
static uint32_t bits_from(uint32_t bits)
{
    return bits | -bits;
}

static bool is_plain(struct range range)
{
    return !range.ranked && range.low >= 0 && range.high <= UINT32_MAX;
}

static bool is_number(struct range range)
{
    return range.low == range.high && !range.ranked;
}

/* Lets the interval and the bits narrow each other. */
static struct range tighten(struct range range)
{
    if (range.low < INT32_MIN || range.high > UINT32_MAX) {
        range.low = 0;
        range.high = UINT32_MAX;
    }
    if (range.low >= 0)
        range.bits &= bits_up_to((uint64_t)range.high);
    if (range.ranked)
        range.bits |= UINT32_MAX << RANK_SHIFT;
    else if (range.low >= 0)
        range.high = least(range.high, range.bits);
    return range;
}

/* As the unsigned word that it is. */
static struct range plain(struct range range)
{
    return is_plain(range) ? range : (struct range){0, range.bits, range.bits, false};
}

static struct range up_to(uint32_t high)
{
    return tighten((struct range){0, high, UINT32_MAX, false});
}

struct range range_number(uint32_t number)
{
    return (struct range){(int32_t)number, (int32_t)number, number, false};
}

struct range range_add(struct range left, struct range right)
{
    uint32_t bits = left.bits | right.bits;

    return tighten((struct range){left.low + right.low, left.high + right.high,
                                  left.bits & right.bits ? bits_from(bits) : bits,
                                  left.ranked || right.ranked});
}

struct range range_scale(struct range range, uint32_t factor)
{
    if (factor == 0)
        return range_number(0);
    if (factor % (1U << RANK_SHIFT) == 0)
        return tighten((struct range){.ranked = true});

    int64_t first = range.low * (int32_t)factor;
    int64_t last = range.high * (int32_t)factor;
    uint32_t bits = range.bits << __builtin_ctz(factor);

    return tighten((struct range){least(first, last), most(first, last),
                                  factor & (factor - 1) ? bits_from(bits) : bits, range.ranked});
}

static struct range either(struct range left, struct range right)
{
    return tighten((struct range){least(left.low, right.low), most(left.high, right.high),
                                  left.bits | right.bits, left.ranked || right.ranked});
}

static struct range multiply(struct range left, struct range right)
{
    if (is_number(left))
        return range_scale(right, (uint32_t)left.low);
    if (is_number(right))
        return range_scale(left, (uint32_t)right.low);
    left = plain(left);
    right = plain(right);
    if (left.high > INT32_MAX || right.high > INT32_MAX)
        return anything;
    return tighten((struct range){left.low * right.low, left.high * right.high, UINT32_MAX, false});
}

static struct range shift(struct range range, uint32_t count, bool with_sign)
{
    range = plain(range);
    if (with_sign && range.high > INT32_MAX)
        return (struct range){-(INT64_C(1) << (31 - count)), INT32_MAX >> count, UINT32_MAX, false};
    return (struct range){range.low >> count, range.high >> count, range.bits >> count, false};
}

/* A row of the truth table can set a bit only where each input can have that row's value. */
static struct range combine(const struct range inputs[3], uint32_t table)
{
    enum {
        ROWS = 8
    };
    uint32_t bits = 0;
    bool ranked = false;

    for (uint32_t row = 0; row < ROWS; row++) {
        uint32_t possible = table >> row & 1 ? UINT32_MAX : 0;

        for (uint32_t i = 0; i < 3; i++) {
            struct range input = inputs[i];

            if (input.ranked && input.low >= 0 && input.high >> RANK_SHIFT == 0)
                ranked = true;
            if (row >> (2 - i) & 1)
                possible &= input.bits;
            else if (is_number(input))
                possible &= ~(uint32_t)input.low;
        }
        bits |= possible;
    }
    ranked &= bits >> RANK_SHIFT != 0;
    return tighten((struct range){0, ranked ? bits % (1U << RANK_SHIFT) : bits, bits, ranked});
}

/* The driver refuses a launch with more threads than the kernel allows. */
static struct range special_range(const struct origin_context *context, uint32_t special)
{
    const struct cubin_meta *meta = context->unit->meta;
    uint32_t threads = meta->is_kernel ? meta->max_threads : CUBIN_MAX_THREADS;

    if (special == SPECIAL_THREAD_X || special == SPECIAL_THREAD_Y)
        return up_to(threads - 1);
    if (special == SPECIAL_THREAD_Z)
        return up_to((uint32_t)least(threads, MAX_THREADS_Z) - 1);
    return special == SPECIAL_LANE ? up_to(LAST_LANE) : anything;
}

static bool follows_inputs(const struct node *node)
{
    return node->kind != NODE_KEPT && node->kind != NODE_SHUFFLED && !node->has_rest;
}

static struct range input_range(const struct ranges *ranges, const struct node *node,
                                uint32_t index)
{
    struct node_input input = node_input(ranges->nodes, node, index);

    return range_scale(ranges->items[ranges->nodes->items[input.node].range], input.factor);
}

/* The inputs from `first` on, added to `range` or as its alternatives. */
static struct range fold(const struct ranges *ranges, const struct node *node, struct range range,
                         uint32_t first)
{
    for (uint32_t i = first; i < node->input_count; i++)
        range = (node_is_merge(node) ? either : range_add)(range, input_range(ranges, node, i));
    return range;
}

/* Signed division adds the sign's bits first, which are all 0 for a small number. */
static uint32_t without_rounding(const struct ranges *ranges, uint32_t index)
{
    index = node_original(ranges->nodes, index, false);

    const struct node *node = &ranges->nodes->items[index];

    return node->kind == NODE_SHIFT && node->input_count == 2 && node->range > IN_PROGRESS &&
                   input_range(ranges, node, 0).bits == 0
               ? node_original(ranges->nodes, node_input(ranges->nodes, node, 1).node, false)
               : index;
}

/* If `taken` subtracts some bits of `whole` from it, gives those bits. Otherwise 0. */
static uint32_t bits_taken(const struct ranges *ranges, struct node_input whole,
                           struct node_input taken)
{
    struct node part = node_at(ranges->nodes, taken.node);
    uint32_t bits = 0;

    if (whole.factor != 1 || part.range <= IN_PROGRESS)
        return 0;
    if (part.kind == NODE_SHIFT && part.input_count == 1 &&
        taken.factor == UINT32_MAX << part.value)
        bits = taken.factor;
    if (part.kind == NODE_LOGIC && part.value == LOGIC_A_AND_B && taken.factor == UINT32_MAX &&
        is_number(input_range(ranges, &part, 1)))
        bits = (uint32_t)input_range(ranges, &part, 1).low;
    return bits && without_rounding(ranges, node_input(ranges->nodes, &part, 0).node) ==
                       without_rounding(ranges, whole.node)
               ? bits
               : 0;
}

/* A remainder is often made as x - (x & mask), which intervals alone cannot follow. */
static struct range sum_range(const struct ranges *ranges, const struct node *sum)
{
    for (uint32_t i = 0; sum->input_count == 2 && i < 2; i++) {
        uint32_t taken = bits_taken(ranges, node_input(ranges->nodes, sum, i),
                                    node_input(ranges->nodes, sum, 1 - i));
        uint32_t left = input_range(ranges, sum, i).bits & ~taken;

        if (taken)
            return (struct range){0, left, left, false};
    }
    return fold(ranges, sum, input_range(ranges, sum, 0), 1);
}

static struct range evaluate(const struct ranges *ranges, const struct node *node)
{
    if (node->kind == NODE_NUMBER)
        return range_number(node->value);
    if (node->kind == NODE_SPECIAL)
        return special_range(ranges->nodes->context, node->value);
    if (!node->input_count || !follows_inputs(node))
        return anything;

    struct range first = input_range(ranges, node, 0);

    switch (node->kind) {
    case NODE_SUM:
        return sum_range(ranges, node);
    case NODE_LOGIC:
        return combine((const struct range[]){first, input_range(ranges, node, 1),
                                              input_range(ranges, node, 2)},
                       node->value);
    case NODE_SHIFT:
        return fold(ranges, node, shift(first, node->value, node->space), 1);
    case NODE_PRODUCT:
        return fold(ranges, node, multiply(first, input_range(ranges, node, 1)), 2);
    case NODE_LOW_BYTES:
        first.ranked = true;
        return tighten(first);
    default:
        return fold(ranges, node, first, 1);
    }
}

static uint32_t add_range(struct ranges *ranges, struct range range)
{
    struct range *added = ORIGIN_PUSH(ranges->nodes->context, ranges->items, ranges->count);

    if (added)
        *added = range;
    return (uint32_t)ranges->count - 1;
}

/*
 * The path has twice each node's index, plus 1 once its inputs have been listed. A node that is met
 * again on its own path is in a loop, and there it may be anything.
 */
struct range range_of(struct ranges *ranges, uint32_t node)
{
    struct nodes *nodes = ranges->nodes;
    struct flow_list *path = &ranges->path;

    while (ranges->count <= IN_PROGRESS && !nodes->context->failed)
        add_range(ranges, anything);
    origin_add(nodes->context, path, 2 * node);
    while (path->count && origin_spend(nodes->context, 1)) {
        uint32_t entry = path->items[--path->count];
        struct node next = node_at(nodes, entry / 2);

        if (entry % 2) {
            nodes->items[entry / 2].range = add_range(ranges, evaluate(ranges, &next));
        } else if (!next.range) {
            nodes->items[entry / 2].range = IN_PROGRESS;
            origin_add(nodes->context, path, entry + 1);
            for (uint32_t i = 0; follows_inputs(&next) && i < next.input_count; i++)
                origin_add(nodes->context, path, 2 * node_input(nodes, &next, i).node);
        }
    }
    return nodes->context->failed ? anything : ranges->items[nodes->items[node].range];
}
