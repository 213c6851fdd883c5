/* Writes a finished plan down as a manifest. */
#include "patch/plan.h"

static bool copy_into(char **copy, const char *text, struct error *error)
{
    *copy = text ? plan_copy_text(text, error) : NULL;
    return *copy || !text;
}

static bool add_targets(const struct plan *plan, const struct flow_site *found,
                        struct manifest_site *site, struct error *error)
{
    const struct flow_program *program = plan->program;

    for (size_t i = 0; i < flow_target_count(program, found); i++) {
        struct manifest_target *target = ARRAY_PUSH(site->targets, site->target_count, error);
        struct flow_place place = flow_target(program, found, i);

        if (!target)
            return false;
        *target = (struct manifest_target){.section = place.section, .offset = place.offset};
        if (found->site_class == SITE_RETURN) {
            uint32_t call = program->functions[found->function].callers.items[i];

            target->path_index = site->rewrite.form == FORM_KERNEL
                                     ? plan->functions[program->sites[call].function].identity
                                     : plan->sites[call].rewrite.path_index;
        } else if (flow_is_call(found)) {
            const char *name = found->external ? program->cubin.symbols[place.offset].name
                                               : program->functions[found->targets.items[i]].name;

            if (!copy_into(&target->function, name, error))
                return false;
        }
    }
    return true;
}

static bool add_site(const struct plan *plan, size_t index, struct manifest *manifest,
                     struct error *error)
{
    const struct flow_site *found = &plan->program->sites[index];
    const struct flow_unit *unit = flow_unit_of(plan->program, found);
    const struct plan_site *decision = &plan->sites[index];
    bool has_evidence = !unit->opaque && !found->gap;
    struct manifest_site *site = ARRAY_PUSH(manifest->sites, manifest->site_count, error);

    if (!site)
        return false;
    *site = (struct manifest_site){
        .site_class = found->site_class,
        .outcome = decision->outcome,
        .section = unit->section,
        .offset = found->offset,
        .precision = decision->precision,
        .provenance = has_evidence ? found->provenance : PROVENANCE_NONE,
        .rewrite = decision->rewrite,
    };
    sass_store(site->window, flow_insn(unit, found->offset));
    return copy_into(&site->function, plan->program->functions[found->function].name, error) &&
           copy_into(&site->reason, decision->reason, error) &&
           (!has_evidence || add_targets(plan, found, site, error));
}

static bool add_module_site(const struct plan *plan, struct manifest *manifest, struct error *error)
{
    struct manifest_site *site = ARRAY_PUSH(manifest->sites, manifest->site_count, error);
    bool known = plan->program->arch != NULL;

    if (!site)
        return false;
    site->site_class = SITE_MODULE;
    site->outcome = known ? OUTCOME_NO_SURFACE : OUTCOME_FALLBACK;
    site->rewrite = manifest_no_rewrite;
    return copy_into(&site->function, "", error) &&
           copy_into(&site->reason, known ? NULL : "an architecture that has no decoder", error);
}

/* Raises `kernel` to what one site needs. Returns whether the site is rewritten. */
static bool provide_for(const struct plan_site *decision, const struct cubin_meta *meta,
                        struct manifest_kernel *kernel)
{
    const struct manifest_site site = {.outcome = decision->outcome, .rewrite = decision->rewrite};
    uint32_t needed = manifest_registers_needed(&site) + SASS_HIDDEN_REGISTERS;

    if (site.rewrite.form == FORM_NONE)
        return false;
    if (needed > kernel->registers + kernel->added_registers)
        kernel->added_registers = needed - kernel->registers;
    if (site.rewrite.private_slot != MANIFEST_NONE)
        kernel->private_offset = site.rewrite.private_slot - meta->param_base;
    /* For the tail's sake. No check in shared code tells kernels apart. */
    if (site.rewrite.probe_count)
        kernel->identity = 1;
    if (manifest_uses_stack(&site.rewrite) && meta->stack_bytes < CUBIN_STACK_UNBOUNDED / 2)
        kernel->added_stack_bytes = CHECK_STACK_BYTES;
    return true;
}

static bool add_kernel(struct plan *plan, uint32_t index, struct manifest *manifest,
                       struct error *error)
{
    const struct flow_program *program = plan->program;
    const struct flow_unit *unit = &program->units[program->functions[index].unit];
    struct manifest_kernel kernel = {
        .section = unit->section,
        .param_count = unit->meta->param_count,
        .param_bytes = unit->meta->param_bytes,
        .private_offset = MANIFEST_NONE,
        .registers = unit->meta->registers,
        .identity = plan->functions[index].identity,
    };
    bool rewritten = false;

    flow_reach_from(program, index, &plan->reach);
    for (size_t i = 0; i < plan->reach.count; i++) {
        const struct flow_function *function = &program->functions[plan->reach.functions[i]];

        for (uint32_t k = 0; k < function->site_count; k++)
            rewritten |= provide_for(&plan->sites[function->first_site + k], unit->meta, &kernel);
    }
    rewritten |= plan->bounds && plan_provide_bounds(plan, index, &kernel);
    if (!rewritten)
        return true;

    struct manifest_kernel *slot = ARRAY_PUSH(manifest->kernels, manifest->kernel_count, error);

    if (!slot) {
        free(kernel.bounds.origins);
        free(kernel.bounds.limits);
        return false;
    }
    *slot = kernel;
    return copy_into(&slot->name, program->functions[index].name, error);
}

bool plan_to_manifest(struct plan *plan, struct manifest *manifest, struct error *error)
{
    for (size_t i = 0; i < plan->program->site_count; i++) {
        bool direct = plan->program->sites[i].site_class == SITE_DIRECT_CALL;

        manifest->direct_call_count += direct;
        if ((!direct || plan->sites[i].rewrite.form != FORM_NONE) &&
            !add_site(plan, i, manifest, error))
            return false;
    }
    for (size_t i = 0; i < plan->kernels.count; i++) {
        if (!add_kernel(plan, plan->kernels.items[i], manifest, error))
            return false;
    }
    return manifest->site_count > 0 || add_module_site(plan, manifest, error);
}
