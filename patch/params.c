/*
 * Decides which checks can count on the private parameter. A function that several kernels share
 * reads it from one place, so all the kernels of a component put it there.
 */
#include "patch/plan.h"

#include "abi/private_param.h"
#include "flow/exports.h"

_Static_assert((int)FLOW_MAX_SITES <= (int)VIOLATION_SITE_LIMIT, "a record can name any site");

struct component {
    uint32_t kernel_count;
    uint32_t base;
    uint32_t offset;
};

static const struct flow_unit *unit_of(const struct plan *plan, uint32_t function)
{
    return &plan->program->units[plan->program->functions[function].unit];
}

static uint32_t own_offset(const struct flow_unit *kernel)
{
    return (uint32_t)align_up(kernel->meta->param_bytes, PRIVATE_PARAM_ALIGNMENT);
}

static bool can_take(const struct plan *plan, uint32_t kernel, uint32_t base, uint32_t offset)
{
    const struct flow_unit *unit = unit_of(plan, kernel);
    const struct cubin *cubin = &plan->program->cubin;

    /* No host call is made for a launch from the device, so nothing could supply the value. */
    if (plan->program->functions[kernel].address_taken || unit->meta->param_base != base)
        return false;
    return plan->bounds ? cubin_meta_can_grow(cubin, unit->section, unit->meta, offset,
                                              BOUNDS_HEAD_OFFSET + sizeof(struct bounds_head))
                        : cubin_meta_can_append(cubin, unit->section, unit->meta, offset,
                                                private_param_bytes(unit->shared));
}

static void choose_offsets(const struct plan *plan, struct component *components)
{
    bool can_grow = plan->bounds && cubin_params_can_grow(&plan->program->cubin);

    for (size_t i = 0; i < plan->kernels.count; i++)
        components[unit_of(plan, plan->kernels.items[i])->component].kernel_count++;
    for (size_t i = 0; i < plan->kernels.count; i++) {
        const struct flow_unit *unit = unit_of(plan, plan->kernels.items[i]);
        struct component *component = &components[unit->component];

        if (unit->shared) {
            component->base = plan->program->arch->params_slot;
            component->offset = EXPORTS_PRIVATE_OFFSET;
            continue;
        }
        /* One kernel with large parameters would put the place out of all the others' reach. */
        if ((unit->meta->large_params && component->kernel_count > 1 && !can_grow) ||
            !can_take(plan, plan->kernels.items[i], unit->meta->param_base, own_offset(unit)))
            continue;
        component->base = unit->meta->param_base;
        if (own_offset(unit) > component->offset)
            component->offset = own_offset(unit);
    }
}

/* A function gets what every kernel that reaches it has. */
static void provide(struct plan *plan, uint32_t kernel, uint32_t slot, bool *reached)
{
    flow_reach_from(plan->program, kernel, &plan->reach);
    for (size_t i = 0; i < plan->reach.count; i++) {
        uint32_t index = plan->reach.functions[i];
        struct plan_function *function = &plan->functions[index];

        if (!reached[index] || slot == MANIFEST_NONE)
            function->private_slot = slot;
        function->has_stack &= unit_of(plan, kernel)->has_stack;
        reached[index] = true;
    }
}

static void give_to_sites(struct plan *plan)
{
    for (size_t i = 0; i < plan->program->site_count; i++) {
        const struct plan_function *function = &plan->functions[plan->program->sites[i].function];
        struct manifest_rewrite *rewrite = &plan->sites[i].rewrite;

        if (plan->sites[i].outcome != OUTCOME_PROTECTED)
            continue;
        rewrite->private_slot = function->private_slot;
        rewrite->resumable = function->private_slot != MANIFEST_NONE && function->has_stack;
    }
}

bool plan_private_params(struct plan *plan, struct error *error)
{
    const struct flow_program *program = plan->program;
    struct component *components = array_new(program->unit_count, sizeof(*components), error);
    bool *reached = array_new(program->function_count, sizeof(*reached), error);
    bool allocated = components && reached;

    if (allocated) {
        for (uint32_t i = 0; i < program->function_count; i++)
            plan->functions[i] = (struct plan_function){
                .private_slot =
                    unit_of(plan, i)->shared ? flow_shared_slot(program) : MANIFEST_NONE,
                .has_stack = unit_of(plan, i)->has_stack};
        choose_offsets(plan, components);
        for (size_t i = 0; i < plan->kernels.count; i++) {
            uint32_t kernel = plan->kernels.items[i];
            const struct component *shared = &components[unit_of(plan, kernel)->component];
            bool takes = can_take(plan, kernel, shared->base, shared->offset);

            provide(plan, kernel, takes ? shared->base + shared->offset : MANIFEST_NONE, reached);
        }
        give_to_sites(plan);
    }
    free(components);
    free(reached);
    return allocated;
}
