/* Holds a control-flow check's schedule against what the program may have under way at its site. */
#ifndef WARPGUARD_VERIFY_MACHINE_SCHEDULE_H
#define WARPGUARD_VERIFY_MACHINE_SCHEDULE_H

#include "verify/machine/listing.h"
#include "verify/machine/timing.h"

struct schedule {
    struct timing own;
    uint8_t inherited; /* scoreboards on which the program may have work under way */
};

void schedule_start(struct schedule *schedule, const struct listing *listing);

/* Moves past one line. Returns what is wrong with its schedule, or NULL. */
const char *schedule_step(struct schedule *schedule, const struct listing *listing,
                          const struct listing_line *line);

/* What is wrong with leaving the check by the branch that has just been stepped past, or NULL. */
const char *schedule_exit(const struct schedule *schedule, const struct listing *listing,
                          const struct listing_line *line);

#endif
