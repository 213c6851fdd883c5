#include "flow/stages.h"

bool flow_list_add(struct flow_list *list, uint32_t item, struct error *error)
{
    uint32_t *slot = ARRAY_PUSH(list->items, list->count, error);

    if (slot)
        *slot = item;
    return slot != NULL;
}

static int compare_items(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void flow_list_normalize(struct flow_list *list)
{
    size_t kept = 0;

    ARRAY_SORT(list->items, list->count, compare_items);
    for (size_t i = 0; i < list->count; i++) {
        if (kept == 0 || list->items[kept - 1] != list->items[i])
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

bool flow_list_has(const struct flow_list *list, uint32_t item)
{
    return list->count && bsearch(&item, list->items, list->count, sizeof(item), compare_items);
}

bool flow_add_target(struct flow_program *program, struct flow_site *site, uint32_t target,
                     struct error *error)
{
    return flow_count_targets(program, 1, error) && flow_list_add(&site->targets, target, error);
}

uint32_t *flow_sets_new(size_t count, struct error *error)
{
    uint32_t *parents = array_new(count, sizeof(*parents), error);

    for (uint32_t i = 0; parents && i < count; i++)
        parents[i] = i;
    return parents;
}

uint32_t flow_set_find(uint32_t *parents, uint32_t element)
{
    while (parents[element] != element) {
        parents[element] = parents[parents[element]];
        element = parents[element];
    }
    return element;
}

void flow_set_join(uint32_t *parents, uint32_t left, uint32_t right)
{
    left = flow_set_find(parents, left);
    right = flow_set_find(parents, right);
    parents[left > right ? left : right] = left > right ? right : left;
}

/* Lists each function's callers, and groups the units that calls connect. */
static bool connect_calls(struct flow_program *program, struct error *error)
{
    uint32_t *components = flow_sets_new(program->unit_count, error);
    bool connected = components != NULL;

    for (uint32_t i = 0; connected && i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];

        for (size_t k = 0; connected && flow_is_call(site) && k < site->targets.count; k++) {
            struct flow_function *callee = &program->functions[site->targets.items[k]];

            flow_set_join(components, program->functions[site->function].unit, callee->unit);
            connected = flow_list_add(&callee->callers, i, error);
        }
    }
    for (uint32_t i = 0; connected && i < program->unit_count; i++)
        program->units[i].component = flow_set_find(components, i);
    free(components);
    return connected;
}

/* Code that we cannot follow may call, or be called by, anything that it is connected to. */
static void spread_opacity(struct flow_program *program)
{
    for (size_t i = 0; i < program->unit_count; i++) {
        const struct flow_unit *unit = &program->units[i];

        if (unit->opaque && !program->units[unit->component].opaque)
            program->units[unit->component].opaque = unit->opaque;
    }
    for (size_t i = 0; i < program->unit_count; i++) {
        struct flow_unit *unit = &program->units[i];

        if (!unit->opaque)
            unit->opaque = program->units[unit->component].opaque;
    }
}

static bool analyse(struct flow_program *program, struct error *error)
{
    if (!flow_scan(program, error))
        return false;
    program->worklist = array_new(program->function_count, sizeof(*program->worklist), error);
    if (!program->worklist)
        return false;
    if (program->cubin.header.e_type == ET_REL)
        return true;
    if (!flow_read_evidence(program, error))
        return false;
    flow_find_effects(program);
    if (!flow_resolve_indirect_calls(program, error) || !connect_calls(program, error))
        return false;
    spread_opacity(program);
    return flow_follow_returns(program, error) && flow_excuse_dead_returns(program, error) &&
           flow_find_liveness(program, error);
}

bool flow_open(struct bytes cubin, struct flow_program *program, struct error *error)
{
    *program = (struct flow_program){0};
    if (!cubin_open(cubin, &program->cubin, error))
        return false;
    program->arch = sass_arch_find(program->cubin.sm);
    program->metas = cubin_meta_read(&program->cubin, error);
    program->steps_left = FLOW_MAX_STEPS + cubin.size / SASS_INSN_BYTES * FLOW_MAX_STEPS_PER_INSN;
    if (program->metas &&
        (!program->arch || (analyse(program, error) && flow_check_limits(program, error))))
        return true;
    flow_close(program);
    return false;
}

void flow_close(struct flow_program *program)
{
    for (size_t i = 0; i < program->unit_count; i++) {
        free(program->units[i].edges);
        free(program->units[i].live_predicates);
    }
    for (size_t i = 0; i < program->function_count; i++)
        free(program->functions[i].callers.items);
    for (size_t i = 0; i < program->site_count; i++) {
        free(program->sites[i].targets.items);
        free(program->sites[i].driver_symbols.items);
    }
    free(program->units);
    free(program->unit_of_section);
    free(program->functions);
    free(program->sites);
    free(program->metas);
    free(program->worklist);
    cubin_close(&program->cubin);
    *program = (struct flow_program){0};
}

size_t flow_target_count(const struct flow_program *program, const struct flow_site *site)
{
    return site->site_class == SITE_RETURN ? program->functions[site->function].callers.count
                                           : site->targets.count + site->driver_symbols.count;
}

struct flow_place flow_target(const struct flow_program *program, const struct flow_site *site,
                              size_t index)
{
    if (site->site_class == SITE_RETURN) {
        const struct flow_site *call =
            &program->sites[program->functions[site->function].callers.items[index]];

        return (struct flow_place){flow_unit_of(program, call)->section,
                                   call->offset + SASS_INSN_BYTES};
    }
    if (site->external)
        return (struct flow_place){0, site->driver_symbols.items[index]};
    if (site->site_class == SITE_INDIRECT_BRANCH)
        return (struct flow_place){flow_unit_of(program, site)->section,
                                   site->targets.items[index]};

    const struct flow_function *callee = &program->functions[site->targets.items[index]];

    return (struct flow_place){program->units[callee->unit].section, callee->start};
}

static const struct flow_unit *unit_at(const struct flow_program *program, uint32_t section)
{
    if (!program->unit_of_section || section >= program->cubin.section_count ||
        program->unit_of_section[section] == FLOW_NONE)
        return NULL;
    return &program->units[program->unit_of_section[section]];
}

static int compare_function_start(const void *offset, const void *function)
{
    return COMPARE(*(const uint32_t *)offset, ((const struct flow_function *)function)->start);
}

uint32_t flow_function_at(const struct flow_program *program, struct flow_place entry)
{
    const struct flow_unit *unit = unit_at(program, entry.section);
    const struct flow_function *found =
        unit ? bsearch(&entry.offset, program->functions + unit->first_function,
                       unit->function_count, sizeof(*found), compare_function_start)
             : NULL;

    return found ? (uint32_t)(found - program->functions) : FLOW_NONE;
}

static int compare_site_offset(const void *offset, const void *site)
{
    return COMPARE(*(const uint32_t *)offset, ((const struct flow_site *)site)->offset);
}

uint32_t flow_site_at(const struct flow_program *program, struct flow_place place)
{
    const struct flow_unit *unit = unit_at(program, place.section);
    const struct flow_site *found =
        unit && unit->site_count ? bsearch(&place.offset, program->sites + unit->first_site,
                                           unit->site_count, sizeof(*found), compare_site_offset)
                                 : NULL;

    return found ? (uint32_t)(found - program->sites) : FLOW_NONE;
}

uint32_t flow_reloc_function(const struct flow_program *program, const struct cubin_reloc *reloc)
{
    const struct cubin_symbol *symbol = &program->cubin.symbols[reloc->symbol];
    uint64_t offset = symbol->entry.st_value + (uint64_t)reloc->addend;

    if (offset > UINT32_MAX)
        return FLOW_NONE;
    return flow_function_at(program, (struct flow_place){symbol->section, (uint32_t)offset});
}
