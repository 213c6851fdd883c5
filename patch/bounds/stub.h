/* What is decided for a stub, and what a section's stubs remember of each other. */
#ifndef WARPGUARD_PATCH_BOUNDS_STUB_H
#define WARPGUARD_PATCH_BOUNDS_STUB_H

#include "flow/room.h"
#include "patch/bounds/cold/tails.h"

struct stub_plan {
    uint32_t link;         /* a spare pair that it overwrites, or MANIFEST_NONE to borrow one */
    struct flow_wait wait; /* for the operands of all its accesses */
};

struct planner;

/* Fills the plan of each check that has a stub, once the tests have their registers. */
void plan_stubs(struct planner *planner);

#endif
