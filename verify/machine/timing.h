/* Follows one path's stalls and scoreboards, since the hardware itself waits for nothing. */
#ifndef WARPGUARD_VERIFY_MACHINE_TIMING_H
#define WARPGUARD_VERIFY_MACHINE_TIMING_H

#include "verify/machine/listing.h"

/* The cycles from which the integer unit may read a result, and from which anything may. Both are 0
 * for a value that the check did not write. */
struct timing_result {
    uint32_t early;
    uint32_t late;
};

struct timing {
    uint32_t cycle;
    uint32_t settled;  /* when all of the check's fixed-latency results are ready */
    uint8_t inherited; /* scoreboards on which the program may have work under way */
    struct timing_result registers[SASS_RZ + 1];
    struct timing_result predicates[SASS_PT + 1];
    uint8_t being_written[SASS_RZ + 1]; /* masks of scoreboards */
    uint8_t being_read[SASS_RZ + 1];
    uint8_t busy;
};

void timing_start(struct timing *timing, const struct listing *listing);

/* Moves past one line. Returns what is wrong with its schedule, or NULL. */
const char *timing_step(struct timing *timing, const struct listing *listing,
                        const struct listing_line *line);

/* What is wrong with leaving the check by the branch that has just been stepped past, or NULL. */
const char *timing_exit(const struct timing *timing, const struct listing *listing,
                        const struct listing_line *line);

#endif
