/* Whether two conditions are the same. The compiler copies, saves and recomputes its predicates. */
#ifndef WARPGUARD_FLOW_ORIGINS_PREMISES_H
#define WARPGUARD_FLOW_ORIGINS_PREMISES_H

#include "flow/origins/writes.h"
#include "sass/logic.h"

/* That a predicate, as one write left it, holds or does not. */
struct premise {
    uint32_t write; /* FLOW_NONE if nothing is known */
    bool holds;
};

enum premise_relation {
    PREMISES_UNRELATED,
    PREMISES_SAME,
    PREMISES_OPPOSITE,
};

/* In one thread, at a time that every path reaches through both writes. */
enum premise_relation premise_relate(struct writes *writes, struct premise left,
                                     struct premise right);

/* How a write makes its predicate. False unless that is known, and it always happens. */
bool premise_logic(const struct writes *writes, uint32_t write, struct sass_logic *logic);

#endif
