/* What a word can be on every run, whatever memory holds. The verifier trusts this. */
#ifndef WARPGUARD_FLOW_ORIGINS_RANGES_H
#define WARPGUARD_FLOW_ORIGINS_RANGES_H

#include "flow/origins/nodes.h"

/* The word is congruent to some number from `low` to `high`, modulo 2^32. */
struct range {
    int64_t low;
    int64_t high;
    uint32_t bits; /* that may be set in the word */
    bool ranked;   /* all that is true only of its low three bytes, and modulo 2^24 */
};

struct ranges {
    struct nodes *nodes;
    struct range *items;
    size_t count;
    struct flow_list path;
};

void ranges_free(struct ranges *ranges);
struct range range_of(struct ranges *ranges, uint32_t node);

struct range range_number(uint32_t number);
struct range range_add(struct range left, struct range right);
struct range range_scale(struct range range, uint32_t factor);

#endif
