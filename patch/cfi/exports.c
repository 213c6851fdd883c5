/* Chooses the exports whose checks can probe the table, as far as the list has room for them. */
#include "patch/plan.h"

#include "flow/exports.h"

/* A probe reads the private parameter, and works in the registers that a resumable report saves. */
static bool can_probe(const struct plan *plan, uint32_t function)
{
    return plan->functions[function].private_slot != MANIFEST_NONE &&
           plan->functions[function].has_stack;
}

/* Otherwise the module is loaded as it is, with no list. */
static bool changes_code(const struct plan *plan)
{
    for (size_t i = 0; i < plan->program->site_count; i++) {
        if (plan->sites[i].outcome == OUTCOME_PROTECTED)
            return true;
    }
    return false;
}

static bool add_export(const struct plan *plan, const struct flow_export *export,
                       struct manifest *manifest, struct error *error)
{
    const struct flow_function *function = &plan->program->functions[export->function];
    struct manifest_export *added = ARRAY_PUSH(manifest->exports, manifest->export_count, error);

    if (!added)
        return false;
    *added = (struct manifest_export){plan_copy_text(function->name, error),
                                      plan->program->units[function->unit].section, export->offset,
                                      export->tag};
    return added->function != NULL;
}

bool plan_exports(struct plan *plan, struct manifest *manifest, struct error *error)
{
    const struct flow_program *program = plan->program;

    if (program->export_count == 0 || !changes_code(plan))
        return true;

    uint32_t capacity = flow_place_export_list(&program->cubin).capacity;
    /* How many were chosen of those before each. */
    uint32_t *chosen = array_new(program->export_count + 1, sizeof(*chosen), error);
    bool planned = chosen != NULL;

    for (size_t i = 0; planned && i < program->export_count; i++) {
        if (manifest->export_count < capacity && can_probe(plan, program->exports[i].function))
            planned = add_export(plan, &program->exports[i], manifest, error);
        chosen[i + 1] = (uint32_t)manifest->export_count;
    }
    for (size_t i = 0; planned && i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];
        struct manifest_rewrite *rewrite = &plan->sites[i].rewrite;

        if (plan->sites[i].outcome != OUTCOME_PROTECTED)
            continue;
        rewrite->probe_count =
            chosen[site->first_export + site->export_count] - chosen[site->first_export];
        rewrite->first_probe = rewrite->probe_count ? chosen[site->first_export] : 0;
    }
    free(chosen);
    return planned;
}
