#include "patch/bounds/planner.h"

#include "flow/reach.h"

static uint32_t least(uint32_t left, uint32_t right)
{
    return left < right ? left : right;
}

static void limit_by_kernel(struct planner *planner, const struct flow_reach *reach)
{
    const struct flow_program *program = planner->program;
    uint32_t declared =
        program->units[program->functions[reach->functions[0]].unit].meta->registers;
    uint32_t most = flow_register_limit(program, reach);
    uint32_t warps = sass_resident_warps(program->arch, declared);
    uint32_t free = declared;

    while (free < most && sass_resident_warps(program->arch, free + 1) == warps)
        free++;
    for (size_t i = 0; i < reach->count; i++) {
        struct register_budget *budget = &planner->budgets[reach->functions[i]];

        budget->is_reached = true;
        budget->free = least(budget->free, free - least(free, SASS_HIDDEN_REGISTERS));
        budget->most = least(budget->most, most - least(most, SASS_HIDDEN_REGISTERS));
    }
}

/* Call paths take the registers after the declared ones. Shared code runs under unseen kernels. */
static void limit_by_unit(struct planner *planner, const bool *has_paths)
{
    const struct flow_program *program = planner->program;

    for (size_t i = 0; i < program->function_count; i++) {
        const struct flow_unit *unit = &program->units[program->functions[i].unit];
        uint32_t own = unit->meta->registers - least(unit->meta->registers, SASS_HIDDEN_REGISTERS);

        planner->budgets[i] = (struct register_budget){
            .is_reached = unit->shared,
            .free = SASS_RZ,
            .most = unit->shared || has_paths[unit->component] ? own : SASS_RZ,
        };
    }
}

bool find_budgets(struct planner *planner)
{
    const struct flow_program *program = planner->program;
    bool *has_paths = array_new(program->unit_count, sizeof(*has_paths), planner->error);
    struct flow_reach reach = {0};

    planner->budgets =
        array_new(program->function_count, sizeof(*planner->budgets), planner->error);

    bool found = has_paths && planner->budgets && flow_reach_start(program, &reach, planner->error);

    for (size_t i = 0; found && i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];

        if (site->site_class == SITE_RETURN && !flow_set_is_exact(program, site))
            has_paths[flow_unit_of(program, site)->component] = true;
    }
    if (found)
        limit_by_unit(planner, has_paths);
    for (uint32_t i = 0; found && i < program->function_count; i++) {
        if (program->functions[i].is_kernel) {
            flow_reach_from(program, i, &reach);
            limit_by_kernel(planner, &reach);
        }
    }
    flow_reach_free(&reach);
    free(has_paths);
    return found;
}
