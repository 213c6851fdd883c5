/* Chooses where a function's code lies, once its size is known. */
#ifndef WARPGUARD_REWRITE_ROUTE_H
#define WARPGUARD_REWRITE_ROUTE_H

#include "flow/slots.h"

/* An instruction with the inline code before it. Nothing comes between them. */
struct route_step {
    uint32_t size_bytes;
    bool in_short_loop;

    uint32_t start; /* chosen */
    bool hops;      /* to there, from the end of the step before or from the function's entry */
};

/*
 * `steps` has one for each instruction. The section's code ends at `code_end` so far. The function
 * takes none of its old slots that a code pointer may name, unless for that slot's own step.
 */
void route_function(const struct flow_survey *survey, const struct flow_function *function,
                    uint32_t code_end, struct route_step *steps);

enum {
    ROUTE_SHORT_LOOP_BYTES = 16384,
};

#endif
