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

/* Those without which a thread does not go on from a block's dominator to the block. */
uint64_t facts_of_entry(struct facts *facts, uint32_t block);

/* And those without which it skips the instruction at `time`. */
uint64_t facts_of_guard(struct facts *facts, uint32_t time);

/* As many of a set as fit, but none that follows from another. */
struct bounds_condition facts_condition(const struct facts *facts, uint64_t set);

#endif
