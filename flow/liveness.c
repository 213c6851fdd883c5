#include "flow/liveness.h"

#include "flow/graph.h"
#include "flow/register_set.h"
#include "flow/solver.h"

enum {
    /* The calling convention passes arguments and the continuation in registers below this. */
    ARGUMENT_REGISTERS_END = 24,
};

/* Code of which we have no copy takes no predicates, but may leave the caller's alone. */
static struct sass_set live_in_unseen_callee(const struct flow_program *program,
                                             const struct flow_site *call)
{
    uint32_t next = flow_continuation(program, call);
    struct sass_set live = next == FLOW_NONE ? (struct sass_set){0} : program->live[next];

    for (uint32_t reg = 0; reg < ARGUMENT_REGISTERS_END; reg++)
        sass_set_add(&live, reg);
    for (uint32_t reg = SASS_UR0; reg < SASS_P0; reg++)
        sass_set_add(&live, reg);
    return live;
}

struct sass_set flow_live_after(const struct flow_program *program, const struct flow_site *site)
{
    struct sass_set live = {0};

    if (site->gap || flow_unit_of(program, site)->opaque || site->site_class == SITE_MODULE)
        return every_register();
    if (site->site_class == SITE_RETURN)
        return site->export_count ? every_register()
                                  : program->functions[site->function].live_on_return;
    if (site->external || site->export_count)
        return live_in_unseen_callee(program, site);
    for (size_t i = 0; i < site->targets.count; i++) {
        uint32_t target = site->targets.items[i];
        const struct flow_function *callee =
            flow_is_call(site) ? &program->functions[target] : NULL;

        if (callee && !callee->block_count)
            return every_register();
        registers_add(&live,
                      &program->live[callee ? callee->first_block
                                            : flow_block_at(program, site->function, target)]);
    }
    return live;
}

uint8_t flow_live_predicates(const struct flow_program *program, const struct flow_site *site)
{
    struct sass_set live = flow_live_after(program, site);

    return registers_predicates(&live);
}

/* What is live after a call is live at its callees' returns. */
static void pass_to_callees(struct flow_program *program, const struct flow_site *call,
                            struct flow_solver *solver)
{
    uint32_t next = flow_continuation(program, call);

    for (size_t i = 0; next != FLOW_NONE && i < call->targets.count; i++) {
        struct flow_function *callee = &program->functions[call->targets.items[i]];

        if (!registers_add(&callee->live_on_return, &program->live[next]))
            continue;
        for (size_t k = 0; k < callee->returns.count; k++)
            flow_wake(solver, program->sites[callee->returns.items[k]].block);
    }
}

static bool update_block(void *context, uint32_t index, struct flow_solver *solver)
{
    struct flow_program *program = context;
    const struct flow_block *block = &program->blocks[index];
    const struct flow_function *function = &program->functions[block->function];
    const struct flow_site *site = flow_site_of(program, block);
    struct sass_set live = site ? flow_live_after(program, site) : (struct sass_set){0};
    /* Past a call that is always made, a register lives only if it does so through the callee. */
    bool goes_on = !site || !flow_is_call(site) || site->transfer.conditional;

    flow_charge(solver, block->successor_count + (site ? site->targets.count : 0));
    for (uint32_t i = 0; goes_on && i < block->successor_count; i++)
        registers_add(&live, &program->live[flow_successors(program, index)[i]]);
    if (site && flow_is_call(site))
        pass_to_callees(program, site, solver);
    registers_remove(&live, &program->kills[index]);
    if (!registers_add(&program->live[index], &live))
        return true;
    for (uint32_t i = 0; i < block->predecessor_count; i++)
        flow_wake(solver, flow_predecessors(program, index)[i]);
    for (size_t i = 0; index == function->first_block && i < function->callers.count; i++)
        flow_wake(solver, program->sites[function->callers.items[i]].block);
    return true;
}

bool flow_find_liveness(struct flow_program *program, struct error *error)
{
    const struct flow_problem problem = {
        .block_count = (uint32_t)program->block_count,
        .backward = true,
        .step = update_block,
        .context = program,
    };
    bool found = flow_solve(program, &problem, error);

    free(program->kills);
    program->kills = NULL;
    return found;
}
