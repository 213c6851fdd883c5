/* What the ops on words give one lane, in checks of either kind. */
#ifndef WARPGUARD_VERIFY_MACHINE_LANE_H
#define WARPGUARD_VERIFY_MACHINE_LANE_H

#include "sass/instruction.h"
#include "sass/op.h"
#include "verify/machine/terms.h"

struct lane {
    struct terms *terms;
    /* `number` is in any file, and never that of RZ or PT. */
    term (*read)(void *context, uint32_t number);
    void *context;
};

term lane_register(const struct lane *lane, uint32_t reg);
term lane_pair(const struct lane *lane, uint32_t reg);
/* `predicate` may have SASS_NOT. */
term lane_predicate(const struct lane *lane, uint32_t predicate, bool uniform);
/* The op's last operand, if it is a register of either file or a number. */
term lane_last_operand(const struct lane *lane, const struct sass_op *op);

/* The word or the predicate that an op with this last operand gives, or NO_TERM for other ops. */
term lane_calculate(const struct lane *lane, const struct sass_op *op, term last);
term lane_decide(const struct lane *lane, const struct sass_op *op, term last);

/* A comparison's result, combined as the op says with its other predicate. */
term lane_combine(const struct lane *lane, const struct sass_op *op, term result);

/* Each ordering is "less", with its operands in either order, or the opposite of that. */
static inline bool comparison_swaps(uint32_t comparison)
{
    return comparison == COMPARE_GREATER || comparison == COMPARE_AT_MOST;
}

static inline bool comparison_negates(uint32_t comparison)
{
    return comparison == COMPARE_AT_LEAST || comparison == COMPARE_AT_MOST ||
           comparison == COMPARE_NOT_EQUAL;
}

static inline bool comparison_orders(uint32_t comparison)
{
    return comparison == COMPARE_LESS || comparison == COMPARE_AT_LEAST ||
           comparison_swaps(comparison);
}

/* `kind` is the term for "less", or for "equal". */
term term_relate(struct terms *terms, enum term_kind kind, uint32_t comparison, term left,
                 term right);

#endif
