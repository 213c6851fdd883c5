/*
 * Makes a return exact without a register, where each of its call sites is in another kernel: only
 * one of those kernels is running, and its private parameter says which.
 */
#include "patch/plan.h"

#include "abi/private_param.h"
#include "flow/spare.h"

static bool takes_identity(const struct plan *plan, uint32_t index, uint32_t slot)
{
    const struct flow_program *program = plan->program;
    const struct flow_function *kernel = &program->functions[index];
    const struct flow_unit *unit = &program->units[kernel->unit];

    return kernel->is_kernel && kernel->callers.count == 0 &&
           cubin_meta_can_append(&program->cubin, unit->section, unit->meta,
                                 slot - unit->meta->param_base, private_param_bytes(1));
}

static bool has_a_kernel_for_each_call(const struct plan *plan, const struct flow_site *site)
{
    const struct flow_program *program = plan->program;
    const struct flow_list *callers = &program->functions[site->function].callers;
    uint32_t slot = plan->functions[site->function].private_slot;
    uint32_t previous = FLOW_NONE;

    for (size_t i = 0; i < callers->count; i++) {
        uint32_t caller = program->sites[callers->items[i]].function;

        if (slot == MANIFEST_NONE || caller == previous || !takes_identity(plan, caller, slot))
            return false;
        previous = caller;
    }
    return true;
}

static bool choose_returns(struct plan *plan, struct error *error)
{
    struct flow_program *program = plan->program;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];
        const struct flow_list *callers = &program->functions[site->function].callers;
        struct plan_site *decision = &plan->sites[i];
        uint32_t dead;

        if (decision->precision != PRECISION_SET || !has_a_kernel_for_each_call(plan, site))
            continue;
        if (!flow_find_spare_row(program, site, PLAN_LOWEST_DEAD_REGISTER, 1, &dead, error))
            return false;
        if (dead == FLOW_NONE)
            continue;
        decision->precision = PRECISION_EXACT;
        decision->reason = NULL;
        decision->rewrite.form = FORM_KERNEL;
        decision->rewrite.dead_register = dead;
        decision->rewrite.dead_count = 1;
        decision->rewrite.path_base = (uint32_t)plan->kernels.count + 1;
        for (size_t k = 0; k < callers->count; k++)
            plan->functions[program->sites[callers->items[k]].function].identity = 1;
    }
    return true;
}

bool plan_identities(struct plan *plan, struct error *error)
{
    if (plan->kernels.count >> PATH_MAX_INDEX_BITS)
        return true;
    if (!choose_returns(plan, error))
        return false;
    for (uint32_t i = 0; i < plan->kernels.count; i++)
        plan->functions[plan->kernels.items[i]].identity *= i + 1;
    return true;
}
