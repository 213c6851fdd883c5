/* The policy of the layout trial, which no command has: every function moves that can. */
#ifndef WARPGUARD_TESTS_LAYOUT_PLAN_MOVES_H
#define WARPGUARD_TESTS_LAYOUT_PLAN_MOVES_H

#include "manifests/manifest.h"

struct trial {
    enum insertion insertion;
    uint32_t spaces;
    uint32_t stride; /* only every so many functions are listed */
};

/* Adds to a plan for the cubin. The caller frees that, after a failure too. */
MUST_CHECK bool plan_moves(struct bytes cubin, struct trial trial, struct manifest *manifest,
                           struct error *error);

#endif
