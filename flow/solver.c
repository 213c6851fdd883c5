/*
 * Blocks are stepped in sweeps, in the order of the code or against it. One that is woken from
 * behind waits for the next sweep, so that the changes of many loops travel on together.
 */
#include "flow/solver.h"

#include "flow/budget.h"

struct flow_solver {
    const struct flow_problem *problem;
    bool *waiting;   /* by place in a sweep */
    uint64_t *queue; /* a heap of turns: sweep << 32 | place */
    size_t queue_count;
    uint64_t turn;
    uint64_t steps;
};

static uint32_t in_sweep_order(const struct flow_problem *problem, uint32_t index)
{
    return problem->backward ? problem->block_count - 1 - index : index;
}

void flow_charge(struct flow_solver *solver, uint64_t steps)
{
    solver->steps += steps;
}

void flow_wake(struct flow_solver *solver, uint32_t block)
{
    uint32_t place = in_sweep_order(solver->problem, block - solver->problem->first_block);
    uint64_t turn = ((solver->turn >> 32) + (place <= (uint32_t)solver->turn)) << 32 | place;

    solver->steps++;
    if (solver->waiting[place])
        return;
    solver->waiting[place] = true;

    size_t at = solver->queue_count++;

    for (; at > 0 && solver->queue[(at - 1) / 2] > turn; at = (at - 1) / 2)
        solver->queue[at] = solver->queue[(at - 1) / 2];
    solver->queue[at] = turn;
}

static uint64_t take_first(struct flow_solver *solver)
{
    uint64_t *queue = solver->queue;
    uint64_t first = queue[0];
    uint64_t last = queue[--solver->queue_count];
    size_t at = 0;

    for (size_t child = 1; child < solver->queue_count; at = child, child = 2 * at + 1) {
        child += child + 1 < solver->queue_count && queue[child + 1] < queue[child];
        if (last < queue[child])
            break;
        queue[at] = queue[child];
    }
    queue[at] = last;
    return first;
}

static bool take_turn(struct flow_program *program, struct flow_solver *solver, uint64_t turn,
                      struct error *error)
{
    const struct flow_problem *problem = solver->problem;

    solver->turn = turn;
    solver->steps = 1;
    solver->waiting[(uint32_t)turn] = false;
    return problem->step(problem->context,
                         problem->first_block + in_sweep_order(problem, (uint32_t)turn), solver) &&
           flow_spend(program, solver->steps, error);
}

bool flow_solve(struct flow_program *program, const struct flow_problem *problem,
                struct error *error)
{
    struct flow_solver solver = {
        .problem = problem,
        .waiting = array_new(problem->block_count, sizeof(*solver.waiting), error),
        .queue = array_new(problem->block_count, sizeof(*solver.queue), error),
    };
    bool solved = solver.waiting && solver.queue;

    for (uint32_t place = 0; solved && place < problem->block_count; place++)
        solver.waiting[place] = true;
    for (uint32_t place = 0; solved && place < problem->block_count; place++)
        solved = take_turn(program, &solver, place, error);
    while (solved && solver.queue_count > 0)
        solved = take_turn(program, &solver, take_first(&solver), error);
    free(solver.waiting);
    free(solver.queue);
    return solved;
}
