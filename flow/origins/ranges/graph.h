/* The values that an address rests on, with the predicates that choose among them. */
#ifndef WARPGUARD_FLOW_ORIGINS_RANGES_GRAPH_H
#define WARPGUARD_FLOW_ORIGINS_RANGES_GRAPH_H

#include "flow/origins/ranges.h"

enum quantity_kind {
    QUANTITY_LEAF,      /* its range is all that is known */
    QUANTITY_ELSEWHERE, /* its input, as some lane has it */

    /* These are as the nodes of the same names. */
    QUANTITY_SUM,
    QUANTITY_LOGIC,
    QUANTITY_PRODUCT,
    QUANTITY_LOW_BYTES,

    /* Of two inputs. A shift to the right adds any third. */
    QUANTITY_SHIFT_RIGHT,
    QUANTITY_SHIFT_LEFT,
    QUANTITY_HIGH_PRODUCT,
    QUANTITY_LESSER,
    QUANTITY_GREATER,

    /* Predicates, which are 0 or 1. `detail` has the orders, or the truth table of three inputs. */
    QUANTITY_COMPARISON,
    QUANTITY_TABLE,

    /* Their inputs are pairs: a value, and a predicate that held if that value was taken. */
    QUANTITY_CHOICE,
    QUANTITY_JOIN, /* at the start of the block `detail` */

    /* graph_expand makes one of the others from the node, or the block, that `detail` is. */
    QUANTITY_PENDING_NODE,
    QUANTITY_PENDING_PATH,
};

enum {
    QUANTITY_ANY,  /* the index of one that stands in after a failure */
    QUANTITY_TRUE, /* and of the number 1 */
};

struct quantity {
    struct range range;
    uint8_t kind;
    bool is_signed;
    bool is_solved;
    uint8_t changes; /* of a join's range, so far */
    uint32_t detail;
    uint32_t time;
    uint32_t first_input;
    uint32_t input_count;
    uint32_t visit; /* for flow/origins/ranges.c */
};

struct quantity_input {
    uint32_t quantity;
    uint32_t factor;
};

/* False after a failure. Nothing else here may then be called. */
MUST_CHECK bool graph_start(struct ranges *ranges);

/* What the instruction at `time` finds in a register. */
uint32_t graph_operand(struct ranges *ranges, uint32_t reg, uint32_t time);
/* A predicate that holds in each thread that runs that instruction. */
uint32_t graph_premise(struct ranges *ranges, uint32_t time);

void graph_expand(struct ranges *ranges, uint32_t index);

static inline struct quantity_input graph_input(const struct ranges *ranges,
                                                const struct quantity *quantity, uint32_t index)
{
    return ranges->inputs[quantity->first_input + index];
}

/* What an input can be anywhere, without its factor. */
static inline const struct quantity *graph_below(const struct ranges *ranges,
                                                 const struct quantity *quantity, uint32_t index)
{
    return &ranges->items[graph_input(ranges, quantity, index).quantity];
}

#endif
