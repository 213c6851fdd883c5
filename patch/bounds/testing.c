/* The comparisons that tests are made of. */
#include "patch/bounds/testing.h"

struct bound in_bank(const struct testing *testing, uint32_t slot, bool is_pair)
{
    uint32_t spare = testing->test->bounds[0];

    if (arch_compares_banks(testing->out->arch))
        return (struct bound){MANIFEST_NONE, slot};
    emit(testing->out,
         is_pair ? op_load_bank_pair(spare, SASS_RZ, slot) : op_load_bank(spare, slot));
    return in_registers(spare);
}

static struct sass_op comparison(enum sass_op_kind with_registers, enum sass_op_kind with_bank,
                                 uint32_t reg, enum sass_comparison how, struct bound bound,
                                 uint32_t word)
{
    if (bound.reg == MANIFEST_NONE)
        return SASS_TEST(with_bank, SASS_PT, reg + word, how, .value = bound.slot / 4 + word);
    return SASS_TEST(with_registers, SASS_PT, reg + word, how, .b = bound.reg + word);
}

void fail_if(struct testing *testing, struct sass_op op)
{
    op.predicate_dst = testing->check->verdict;
    emit(testing->out, testing->has_verdict
                           ? op_when(testing->test->guard, op_combined(COMBINE_OR, op))
                           : op_and(testing->test->guard, op));
    testing->has_verdict = true;
}

void fail_if_word(struct testing *testing, uint32_t reg, enum sass_comparison how,
                  struct bound bound)
{
    fail_if(testing, comparison(OP_COMPARE, OP_COMPARE_BANK, reg, how, bound, 0));
}

void fail_if_pair(struct testing *testing, uint32_t pair, enum sass_comparison how,
                  struct bound bound)
{
    if (testing->test->predicate == MANIFEST_NONE) {
        fail_if(testing, comparison(OP_COMPARE_PAIR, OP_COMPARE_PAIR_BANK, pair, how, bound, 0));
        return;
    }

    struct sass_op low = comparison(OP_COMPARE, OP_COMPARE_BANK, pair, how, bound, 0);
    struct sass_op high = comparison(OP_COMPARE_HIGH, OP_COMPARE_HIGH_BANK, pair, how, bound, 1);

    low.predicate_dst = high.chain = testing->test->predicate;
    emit(testing->out, low);
    fail_if(testing, high);
}
