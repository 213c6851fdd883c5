/* What follows, for one lane, from the values of some conditions. It never tries cases. */
#ifndef WARPGUARD_VERIFY_BOUNDS_KNOWLEDGE_H
#define WARPGUARD_VERIFY_BOUNDS_KNOWLEDGE_H

#include "verify/machine/terms.h"

enum {
    KNOWLEDGE_MOST = 32, /* it forgets the rest, which only makes proofs harder */
};

enum truth {
    TRUTH_NO,
    TRUTH_YES,
    TRUTH_OPEN,
};

struct knowledge {
    uint32_t count;
    struct known {
        term condition;
        uint32_t holds;
    } items[KNOWLEDGE_MOST];
};

enum truth knowledge_of(const struct terms *terms, const struct knowledge *knowledge,
                        term condition);
void knowledge_assume(const struct terms *terms, struct knowledge *knowledge, term condition,
                      bool holds);

/* `value`, without the selections that are decided. */
term knowledge_select(const struct terms *terms, const struct knowledge *knowledge, term value);

/* Whether item `index` says that a comparison of this kind has this value; and its operands. */
static inline bool knowledge_has(const struct terms *terms, const struct knowledge *knowledge,
                                 uint32_t index, enum term_kind kind, bool holds,
                                 struct term_node *comparison)
{
    *comparison = term_node(terms, knowledge->items[index].condition);
    return comparison->kind == kind && knowledge->items[index].holds == holds;
}

#endif
