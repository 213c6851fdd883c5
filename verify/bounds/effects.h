/* What an op that touches no memory but the banks gives one lane. */
#ifndef WARPGUARD_VERIFY_BOUNDS_EFFECTS_H
#define WARPGUARD_VERIFY_BOUNDS_EFFECTS_H

#include "verify/machine/lane.h"

struct effect {
    term words[4]; /* from `dst` on */
    term predicate;
};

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
