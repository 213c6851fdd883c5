/* Follows one path's stalls and scoreboards, since the hardware itself waits for nothing. */
#ifndef WARPGUARD_VERIFY_TIMING_H
#define WARPGUARD_VERIFY_TIMING_H

#include "verify/listing.h"

struct timing {
    uint32_t cycle;
    uint32_t settled;  /* when all of the check's fixed-latency results are ready */
    uint8_t inherited; /* scoreboards on which the program may have work under way */
    uint32_t register_written[SASS_RZ + 1]; /* the cycle, plus one; 0 if not by the check */
    uint32_t predicate_written[SASS_PT + 1];
    uint8_t being_written[SASS_RZ + 1]; /* masks of scoreboards */
    uint8_t being_read[SASS_RZ + 1];
    uint8_t busy;
};

void timing_start(struct timing *timing, const struct listing *listing);

/* Moves past one line. Returns what is wrong with its schedule, or NULL. */
const char *timing_step(struct timing *timing, const struct listing *listing,
                        const struct listing_line *line);

/* Whether a register is one that the patch added, and so holds nothing of the program's. */
bool timing_is_added_register(const struct manifest_rewrite *rewrite, uint32_t reg);

#endif
