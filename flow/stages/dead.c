/*
 * Finds returns that no run reaches, whose continuation therefore does not matter. Unoptimised code
 * keeps them after a trap or a call that cannot return, and passes such a call no continuation. And
 * a cubin often holds functions that none of its kernels calls.
 */
#include "flow/stages/stages.h"

#include "flow/graph.h"
#include "flow/solver.h"

struct search {
    const struct flow_program *program;
    bool *reached; /* for each block */
    bool *returns; /* for each function */
};

static void reach(struct search *search, uint32_t block, struct flow_solver *solver)
{
    flow_charge(solver, 1);
    if (!search->reached[block])
        flow_wake(solver, block);
    search->reached[block] = true;
}

static bool comes_back(const struct search *search, const struct flow_site *call)
{
    return call->site_class != SITE_DIRECT_CALL || call->targets.count != 1 ||
           call->transfer.conditional || search->returns[call->targets.items[0]];
}

static bool update_block(void *context, uint32_t index, struct flow_solver *solver)
{
    struct search *search = context;
    const struct flow_program *program = search->program;
    const struct flow_block *block = &program->blocks[index];
    const struct flow_site *site = flow_site_of(program, block);
    const struct flow_list *callers = &program->functions[block->function].callers;
    bool calls = site && flow_is_call(site);

    if (!search->reached[index] || block->traps)
        return true;
    for (size_t i = 0; calls && i < site->targets.count; i++) {
        if (program->functions[site->targets.items[i]].block_count)
            reach(search, program->functions[site->targets.items[i]].first_block, solver);
    }
    for (uint32_t i = 0; (!calls || comes_back(search, site)) && i < block->successor_count; i++)
        reach(search, flow_successors(program, index)[i], solver);
    if (!site || site->site_class != SITE_RETURN || search->returns[block->function])
        return true;
    search->returns[block->function] = true;
    for (size_t i = 0; i < callers->count; i++)
        flow_wake(solver, program->sites[callers->items[i]].block);
    return true;
}

bool flow_excuse_dead_returns(struct flow_program *program, struct error *error)
{
    struct search search = {
        .program = program,
        .reached = array_new(program->block_count, sizeof(bool), error),
        .returns = array_new(program->function_count, sizeof(bool), error),
    };
    const struct flow_problem problem = {
        .block_count = (uint32_t)program->block_count,
        .step = update_block,
        .context = &search,
    };
    bool searched = search.reached && search.returns;

    for (size_t i = 0; searched && i < program->function_count; i++) {
        const struct flow_function *function = &program->functions[i];

        if ((function->is_kernel || function->exported) && function->block_count)
            search.reached[function->first_block] = true;
    }
    searched = searched && flow_solve(program, &problem, error);
    /* Each keeps its check and its set. Only the doubts of flow_follow_returns are dropped. */
    for (size_t i = 0; searched && i < program->site_count; i++) {
        struct flow_site *site = &program->sites[i];

        if (site->provenance == PROVENANCE_CALL_SITES && !search.reached[site->block]) {
            site->gap = NULL;
            site->through_memory = false;
        }
    }
    free(search.reached);
    free(search.returns);
    return searched;
}
