/* What a launch's parameters must be like for any thread to take some way through its kernel. */
#ifndef WARPGUARD_FLOW_ORIGINS_LAUNCH_FACTS_H
#define WARPGUARD_FLOW_ORIGINS_LAUNCH_FACTS_H

#include "flow/origins/nodes.h"

enum {
    FACTS_MAX = 64,
};

/* A set of facts is a mask of these. Leaving one out only makes the way seem open to more. */
struct facts {
    struct nodes *nodes;
    struct bounds_fact items[FACTS_MAX];
    uint32_t count;
};

/* Those without which a merge does not take this input. */
uint64_t facts_of_input(struct facts *facts, const struct node *merge, uint32_t input);

/* The same without any that follows from another. */
uint64_t facts_reduce(const struct facts *facts, uint64_t set);

#endif
