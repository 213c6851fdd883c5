/* What earlier instructions may still be doing with registers, at one moment. */
#ifndef WARPGUARD_FLOW_ROOM_PENDING_H
#define WARPGUARD_FLOW_ROOM_PENDING_H

#include "flow/room.h"
#include "flow/room/section.h"

enum {
    PENDING_SCOREBOARDS = 6,
    PENDING_BATCHES = 4,
};

/* All zero is a place that nothing reaches. */
struct pending {
    struct sass_set reading[PENDING_SCOREBOARDS];
    struct sass_set writing[PENDING_SCOREBOARDS];

    /* What no scoreboard shows until a later instruction of the same queue has one. */
    struct sass_set memory_reads;
    struct sass_set hidden_reads;
    struct sass_set hidden_writes;
    uint8_t queues[SASS_NUMBER_COUNT]; /* of those in the last two */

    /* A warp group's products: the open batch, then ever older ones. The last has all the rest. */
    struct sass_set batches[PENDING_BATCHES];

    /* Times are in cycles, and count from the same moment as `now`. */
    struct sass_set unread; /* results that no instruction has shown to have landed */
    uint8_t ready[SASS_NUMBER_COUNT];
    uint8_t ready_as_operand[SASS_NUMBER_COUNT];
    uint8_t held[SASS_NUMBER_COUNT];
    uint8_t scoreboards_show;
    uint8_t now;

    uint8_t busy;      /* the scoreboards whose sets may have members */
    bool before_stack; /* R1 may not have been written yet */
    uint16_t register_limit;
};

/* Moves on to the moment at which the next instruction would start. */
void pending_step(struct pending *pending, const struct room_step *step);

/* Makes `now` 0, as both sides of a merge must have it. */
void pending_rebase(struct pending *pending);
/* Returns whether `pending` grew. */
bool pending_merge(struct pending *pending, const struct pending *other);

/* What another section's code may leave behind when it calls or returns. */
void pending_from_elsewhere(struct pending *pending, const struct flow_unit *unit);

struct sass_set pending_in_use(const struct pending *pending);
void pending_find_unsettled(const struct pending *pending, struct flow_room *room);
struct flow_wait pending_wait_for(const struct pending *pending, uint32_t number,
                                  enum flow_reader reader);

#endif
