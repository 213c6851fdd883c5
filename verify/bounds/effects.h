/* What an op that touches no memory but the banks gives one lane. */
#ifndef WARPGUARD_VERIFY_BOUNDS_EFFECTS_H
#define WARPGUARD_VERIFY_BOUNDS_EFFECTS_H

#include "sass/instruction.h"
#include "sass/op.h"
#include "verify/machine/terms.h"

struct lane {
    struct terms *terms;
    /* `number` is in any file, and never that of RZ or PT. */
    term (*read)(void *context, uint32_t number);
    void *context;
};

struct effect {
    term words[4]; /* from `dst` on */
    term predicate;
};

term lane_register(const struct lane *lane, uint32_t reg);
term lane_pair(const struct lane *lane, uint32_t reg);
/* `predicate` may have SASS_NOT. */
term lane_predicate(const struct lane *lane, uint32_t predicate, bool uniform);

static inline term term_bank(struct terms *terms, uint32_t bank, uint32_t slot)
{
    return term_make(terms, bank ? TERM_OTHER_BANK : TERM_BANK, slot, bank);
}

static inline term term_bank_pair(struct terms *terms, uint32_t slot)
{
    return term_make(terms, TERM_PAIR, term_bank(terms, 0, slot), term_bank(terms, 0, slot + 4));
}

/* False if it is no such op. Its condition is the caller's to mind. */
MUST_CHECK bool effect_of(const struct lane *lane, const struct sass_op *op, struct effect *effect);

/* The hardware faults on a pair or a quad that is not aligned. */
bool op_is_aligned(const struct sass_op *op);

#endif
