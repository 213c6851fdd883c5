/* Captures and their uses, in terms of as many shadows as it takes. Those are called holders. */
#ifndef WARPGUARD_FLOW_ORIGINS_STEPS_H
#define WARPGUARD_FLOW_ORIGINS_STEPS_H

#include "flow/origins/tree.h"

enum {
    STEPS_MAX_HOLDERS = 1 << 12,
};

/* The order of the steps before one instruction. */
enum step_phase {
    PHASE_JOIN,
    PHASE_ROOT,
    PHASE_LOAD, /* the merge of an earlier load under a condition */
    PHASE_SELECT,
    PHASE_GUARD,
    PHASE_EDGE,
    PHASE_ACCESS,
    PHASE_COUNT,
};

struct step {
    uint32_t time;
    enum step_phase phase;
    uint32_t ordinal;
    uint32_t from; /* a holder, or FLOW_NONE */
    uint32_t to;   /* likewise. An access has none */
    struct flow_capture capture;
};

struct holder {
    uint64_t moment; /* of the last step that fills it, if its source varies; or 0 */
    uint32_t source;
    uint32_t shadow;
    bool broken; /* it cannot be kept until some use */
    bool needed;
};

struct steps {
    const struct tree *tree;
    struct step *items;
    size_t count;
    struct holder *holders;
    size_t holder_count;
};

static inline uint64_t step_moment(const struct step *step)
{
    return (uint64_t)step->time * PHASE_COUNT + step->phase;
}

/*
 * Gives each holder that has steps a shadow below `limit`, or breaks it. Holders share one where
 * they can, and most of all if one is copied to the other. The steps must be in order.
 */
void steps_assign_shadows(struct steps *steps, uint32_t limit);

#endif
