/* What quantities can be in the threads in which some predicates hold. */
#ifndef WARPGUARD_FLOW_ORIGINS_RANGES_CASES_H
#define WARPGUARD_FLOW_ORIGINS_RANGES_CASES_H

#include "flow/origins/ranges/graph.h"

enum {
    CASE_MAX_FINDINGS = 24,
};

/* Whatever it has no room or time for is left out, which only makes ranges wider. */
struct range_case {
    struct ranges *ranges;
    bool is_impossible;
    uint32_t count;
    struct finding {
        uint32_t quantity;
        struct range range;
    } findings[CASE_MAX_FINDINGS];
};

/* All that these look at must have been expanded. */
void case_start(struct range_case *supposed, struct ranges *ranges, uint32_t premise, bool holds);
struct range case_range(const struct range_case *supposed, uint32_t quantity);

/* A quantity that is no join, from what its inputs can be anywhere. */
struct range case_evaluate(struct ranges *ranges, const struct quantity *quantity);

#endif
