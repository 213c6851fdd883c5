/* What the branches that a path has taken say about its values. */
#ifndef WARPGUARD_VERIFY_MACHINE_FACTS_H
#define WARPGUARD_VERIFY_MACHINE_FACTS_H

#include "verify/machine/terms.h"

enum {
    FACTS_MAX_CASES = 64,
    FACTS_MAX_DEPTH = 128, /* of a condition */
};

/* Paths share their older facts. A path's are named by its newest, counted from 1; 0 is none. */
struct fact {
    term comparison;
    bool holds;
    uint32_t older;
};

struct facts {
    struct terms *terms;
    struct fact *items;
    size_t count;
};

struct fact_cases {
    uint32_t newest[FACTS_MAX_CASES];
    size_t count;
};

/* Puts one fact, as it is, before those that `*newest` names. */
MUST_CHECK bool facts_add(struct facts *facts, uint32_t *newest, term condition, bool holds);

/*
 * Adds to `cases` lists of facts, of which at least one is true in every run where `newest` is and
 * `condition` has the given value. It may forget things, which only makes proofs harder.
 */
MUST_CHECK bool facts_assume(struct facts *facts, uint32_t newest, term condition, bool holds,
                             struct fact_cases *cases);

bool facts_prove(const struct facts *facts, uint32_t newest, term comparison, bool holds);

/* The constant or address that `value` is, or is known to equal, or else NO_TERM. */
term facts_value(const struct facts *facts, uint32_t newest, term value);

/* `value` is at least `least`, and less than `end`. */
struct fact_range {
    uint64_t least;
    uint64_t end;
};

struct fact_range facts_range(const struct facts *facts, uint32_t newest, term value);

#endif
