/*
 * Makes a return exact without a register, where each of its call sites is in another kernel: only
 * one of those kernels is running, and its private parameter says which.
 */
#include "patch/plan.h"

#include "abi/private_param.h"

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

static void choose_returns(struct plan *plan)
{
    const struct flow_program *program = plan->program;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];
        const struct flow_list *callers = &program->functions[site->function].callers;
        struct plan_site *decision = &plan->sites[i];

        /* The identity is loaded into a scratch register, which may have to be borrowed. */
        if (decision->precision != PRECISION_SET || !plan->functions[site->function].has_stack ||
            flow_unit_of(program, site)->shared || site->transfer.reg < PLAN_LOWEST_DEAD_REGISTER ||
            !has_a_kernel_for_each_call(plan, site))
            continue;
        decision->precision = PRECISION_EXACT;
        decision->reason = NULL;
        decision->rewrite.form = FORM_KERNEL;
        decision->rewrite.path_base = (uint32_t)plan->kernels.count + 1;
        for (size_t k = 0; k < callers->count; k++)
            plan->functions[program->sites[callers->items[k]].function].identity = 1;
    }
}

void plan_identities(struct plan *plan)
{
    if (plan->kernels.count >> PATH_MAX_INDEX_BITS)
        return;
    choose_returns(plan);
    for (uint32_t i = 0; i < plan->kernels.count; i++)
        plan->functions[plan->kernels.items[i]].identity *= i + 1;
}
