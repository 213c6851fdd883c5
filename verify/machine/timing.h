/* Follows one path's stalls and scoreboards, since the hardware itself waits for nothing. */
#ifndef WARPGUARD_VERIFY_MACHINE_TIMING_H
#define WARPGUARD_VERIFY_MACHINE_TIMING_H

#include "sass/op.h"

/* The cycles from which its own unit may read a result, and from which anything may. Both are 0 for
 * a value that the check did not write. */
struct timing_result {
    uint32_t early;
    uint32_t late;
};

/* Of new code's own results. What the program has under way is for the caller to mind. */
struct timing {
    uint32_t cycle;
    uint32_t settled; /* when all fixed-latency results are ready */
    struct timing_result registers[SASS_RZ + 1];
    struct timing_result predicates[SASS_PT + 1];
    uint8_t of_doubles;                 /* a mask of the predicates that their unit wrote last */
    uint8_t being_written[SASS_RZ + 1]; /* masks of scoreboards */
    uint8_t being_read[SASS_RZ + 1];
    uint8_t being_decided[SASS_PT + 1];
    uint8_t busy;
};

void timing_wait(struct timing *timing, uint32_t scoreboards);

/* Moves past an op whose waits are over. Returns what is wrong with its schedule, or NULL. */
const char *timing_issue(struct timing *timing, const struct sass_arch *arch, struct sass_insn insn,
                         const struct sass_op *op);

static inline bool timing_is_idle(const struct timing *timing, uint32_t cycle)
{
    return !timing->busy && timing->settled <= cycle;
}

#endif
