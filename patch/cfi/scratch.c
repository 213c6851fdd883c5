/* Finds each check a predicate to compute in and, where it needs them, scratch registers. */
#include "patch/plan.h"

#include "flow/liveness.h"
#include "flow/spare.h"

static bool needs_predicate(const struct plan_site *decision)
{
    return decision->outcome == OUTCOME_PROTECTED || decision->rewrite.spill_bits > 0;
}

/* Scratch starts out borrowed from the program: R0, or R2 and R3 if it takes two. */
static void choose_predicate(const struct flow_program *program, const struct flow_site *site,
                             struct manifest_rewrite *rewrite)
{
    enum {
        BORROWED_SINGLE = 0,
        BORROWED_PAIR = 2
    };
    unsigned dead = ~(unsigned)flow_live_predicates(program, site) & SASS_ALL_PREDICATES;

    rewrite->predicate = dead ? (uint32_t)__builtin_ctz(dead) : 0;
    rewrite->predicate_saved = !dead;
    rewrite->spare_predicates = dead & (dead - 1);
    rewrite->scratch_count =
        (uint32_t)rewrite->predicate_saved +
        (site->transfer.operand == SASS_OPERAND_UNIFORM || rewrite->form == FORM_KERNEL);
    if (rewrite->scratch_count) {
        rewrite->scratch = rewrite->scratch_count == 1 ? BORROWED_SINGLE : BORROWED_PAIR;
        rewrite->scratch_saved = true;
    }
}

/* The first register above everything that the kernel in `plan->reach` uses or has reserved. */
static uint32_t first_free_register(const struct plan *plan)
{
    const struct flow_program *program = plan->program;
    uint32_t first = flow_declared_registers(program, &plan->reach);

    first = first > SASS_HIDDEN_REGISTERS ? first - SASS_HIDDEN_REGISTERS : SASS_HIDDEN_REGISTERS;
    for (size_t i = 0; i < plan->reach.count; i++) {
        const struct flow_function *function = &program->functions[plan->reach.functions[i]];

        for (uint32_t k = 0; k < function->site_count; k++) {
            const struct manifest_rewrite *rewrite = &plan->sites[function->first_site + k].rewrite;
            uint32_t count = manifest_path_registers(rewrite);

            if (count && rewrite->path_register + count > first)
                first = rewrite->path_register + count;
        }
    }
    return first;
}

/* Code in a kernel's own section can have new registers instead, if they cost no occupancy. */
static void use_new_registers(struct plan *plan, uint32_t kernel)
{
    const struct flow_program *program = plan->program;
    const struct flow_unit *unit = &program->units[program->functions[kernel].unit];

    flow_reach_from(program, kernel, &plan->reach);

    uint32_t first = first_free_register(plan);
    uint32_t limit = flow_register_limit(program, &plan->reach);
    uint32_t warps = sass_resident_warps(program->arch, first + SASS_HIDDEN_REGISTERS);

    for (uint32_t i = unit->first_site; i < unit->first_site + unit->site_count; i++) {
        struct manifest_rewrite *rewrite = &plan->sites[i].rewrite;
        uint32_t needed = first + rewrite->scratch_count + SASS_HIDDEN_REGISTERS;

        if (rewrite->scratch_count && first > SASS_SP && needed <= limit &&
            (sass_resident_warps(program->arch, needed) == warps || !unit->has_stack)) {
            rewrite->scratch = first;
            rewrite->scratch_saved = false;
        }
    }
}

/* Without a stack to borrow through, only dead registers are left. */
static bool use_dead_registers(struct plan *plan, size_t index, struct error *error)
{
    struct manifest_rewrite *rewrite = &plan->sites[index].rewrite;
    uint32_t lowest = rewrite->dead_count ? rewrite->dead_register + rewrite->dead_count : 0;

    rewrite->scratch_saved = false;
    rewrite->scratch_dead = true;
    if (!flow_find_spare_row(plan->program, &plan->program->sites[index], lowest,
                             rewrite->scratch_count, &rewrite->scratch, error))
        return false;
    if (rewrite->scratch == FLOW_NONE)
        plan->sites[index] = (struct plan_site){
            .outcome = OUTCOME_UNSUPPORTED,
            .reason = "there is no free predicate, register or stack for a check",
            .rewrite = manifest_no_rewrite,
        };
    return true;
}

bool plan_scratch(struct plan *plan, struct error *error)
{
    const struct flow_program *program = plan->program;

    for (size_t i = 0; i < program->site_count; i++) {
        if (needs_predicate(&plan->sites[i]))
            choose_predicate(program, &program->sites[i], &plan->sites[i].rewrite);
    }
    for (size_t i = 0; i < plan->kernels.count; i++)
        use_new_registers(plan, plan->kernels.items[i]);
    for (size_t i = 0; i < program->site_count; i++) {
        if (plan->sites[i].rewrite.scratch_saved &&
            !plan->functions[program->sites[i].function].has_stack &&
            !use_dead_registers(plan, i, error))
            return false;
    }
    return true;
}
