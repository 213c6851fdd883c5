/* Turns calls round into lists of callers, and groups the units that they connect. */
#include "flow/stages/stages.h"

bool flow_list_callers(struct flow_program *program, enum site_class site_class,
                       struct error *error)
{
    for (uint32_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];

        for (size_t k = 0; site->site_class == site_class && k < site->targets.count; k++) {
            if (!flow_list_add(&program->functions[site->targets.items[k]].callers, i, error))
                return false;
        }
    }
    for (size_t i = 0; i < program->function_count; i++)
        flow_list_normalize(&program->functions[i].callers);
    return true;
}

/* Code that we cannot follow may call, or be called by, anything that it is connected to. */
static void share_with_component(struct flow_unit *to, const struct flow_unit *from)
{
    if (!to->opaque)
        to->opaque = from->opaque;
    to->registers_vary |= from->registers_vary || from->sets_register_limit;
    to->finds_reserved_shared |= from->finds_reserved_shared;
}

bool flow_find_components(struct flow_program *program, struct error *error)
{
    uint32_t *components = flow_sets_new(program->unit_count, error);
    struct flow_unit *units = program->units;

    if (!components)
        return false;
    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];

        for (size_t k = 0; flow_is_call(site) && k < site->targets.count; k++)
            flow_set_join(components, program->functions[site->function].unit,
                          program->functions[site->targets.items[k]].unit);
    }
    for (uint32_t i = 0; i < program->unit_count; i++) {
        units[i].component = flow_set_find(components, i);
        share_with_component(&units[units[i].component], &units[i]);
    }
    for (size_t i = 0; i < program->unit_count; i++)
        share_with_component(&units[i], &units[units[i].component]);
    free(components);
    return true;
}
