/* What a word can be on every run, whatever memory holds. The verifier trusts this. */
#ifndef WARPGUARD_FLOW_ORIGINS_RANGES_H
#define WARPGUARD_FLOW_ORIGINS_RANGES_H

#include "flow/origins/nodes.h"
#include "flow/origins/ranges/range.h"

/* It starts as zeros, but for `nodes`. */
struct ranges {
    struct nodes *nodes;
    struct quantity *items;
    size_t count;
    struct quantity_input *inputs;
    size_t input_count;
    uint32_t *paths; /* a quantity for each block, or 0 */
    struct launch_constant {
        uint64_t key;
        uint32_t quantity;
    } constants[64];
    uint32_t constant_count;

    /* Once they run out, ranges only get wider. Nothing fails. */
    uint64_t steps_left;
    uint32_t steps_now;

    /* The search for quantities that rest on each other. */
    struct flow_list path;
    struct flow_list open;
    struct flow_list roots;
};

void ranges_free(struct ranges *ranges);

/*
 * The shared address of the instruction at `time`. It is empty if no thread makes the access. Only
 * a `careful` search looks at the conditions under which the instruction runs.
 */
struct range range_of_address(struct ranges *ranges, const struct sass_access *access,
                              uint32_t time, bool careful);

#endif
