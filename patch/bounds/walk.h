/* The pass over a function that forms its groups of accesses. */
#ifndef WARPGUARD_PATCH_BOUNDS_WALK_H
#define WARPGUARD_PATCH_BOUNDS_WALK_H

#include "patch/bounds/planner.h"

enum {
    GROUP_COUNT = 16,
};

/* One that later accesses may still join. */
struct group {
    struct planned_access *first; /* NULL if there is none */
    struct planned_access *last;
};

struct walk {
    struct planner *planner;
    /* By the predicate of their verdict. From SASS_PT on: those that have only one branch. */
    struct group groups[GROUP_COUNT];
    struct sass_instruction instruction;
    uint32_t offset;
    uint32_t block_end;
    bool doubles_are_busy; /* with matrix products, behind which a comparison would queue */
};

static inline bool is_spare(const struct walk *walk, uint32_t offset, uint32_t predicate)
{
    return sass_set_has(&flow_room_at(walk->planner->rooms, offset)->spare, SASS_P0 + predicate);
}

static inline bool names(const struct sass_instruction *instruction, uint32_t predicate)
{
    return sass_set_has(&instruction->reads, SASS_P0 + predicate) ||
           sass_set_has(&instruction->writes, SASS_P0 + predicate);
}

/*
 * Finds the predicates and registers for the test of the walk's access, and ends the groups that
 * held them. If it fails, the access may still have a spare predicate as its `verdict`, for its
 * stub.
 */
MUST_CHECK bool equip_test(struct walk *walk, struct access_check *check);

#endif
