/* The worklist under every analysis. The states, and how they meet, are the analysis's own. */
#ifndef WARPGUARD_FLOW_SOLVER_H
#define WARPGUARD_FLOW_SOLVER_H

#include "flow/program.h"

struct flow_solver;

struct flow_problem {
    uint32_t first_block;
    uint32_t block_count;
    bool backward;
    /* Brings a block up to date, and wakes those that depend on what has changed. */
    bool (*step)(void *context, uint32_t block, struct flow_solver *solver);
    void *context;
};

/* Steps each block once, and again whenever it has been woken. States may only grow. */
MUST_CHECK bool flow_solve(struct flow_program *program, const struct flow_problem *problem,
                           struct error *error);

void flow_wake(struct flow_solver *solver, uint32_t block);
/* Counts work within a step against the program's budget. */
void flow_charge(struct flow_solver *solver, uint64_t steps);

#endif
