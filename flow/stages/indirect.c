/* Gives each indirect call the smallest set of callees that the cubin has evidence for. */
#include "flow/stages/stages.h"

#include "flow/budget.h"
#include "flow/stages/tables.h"
#include "flow/values.h"

#include <string.h>

enum {
    TABLE_BANK = 2,
    ADDRESS_BANK = 4,
    COMPARED_BYTES_PER_STEP = 16,

    /* The groups of .nv.callgraph that pair a function with a prototype. */
    GROUP_ADDRESS_TAKEN = 2,
    GROUP_INDIRECT_CALLERS = 3,
};

struct resolver {
    struct flow_program *program;
    const struct flow_precedent *precedent;
    struct flow_values *values;
    struct flow_list address_taken;
    struct flow_data_offsets data_offsets;
    struct error *error;

    /* The functions that a pointer can name in the unit last asked about. */
    const struct flow_unit *pointed_unit;
    struct flow_list pointed;
    enum provenance pointed_provenance;
};

static bool read_callgraph(struct resolver *resolver)
{
    struct flow_program *program = resolver->program;
    struct bytes graph = program->cubin.sections[program->cubin.callgraph_section].data;
    uint32_t group = 0;

    for (size_t at = 0; at + 8 <= graph.size; at += 8) {
        struct cubin_reloc name = {.symbol = load_u32(graph.data + at)};
        uint32_t value = load_u32(graph.data + at + 4);

        if (name.symbol == 0)
            group = 0U - value;
        if (name.symbol == 0 || name.symbol >= program->cubin.symbol_count)
            continue;

        uint32_t function = flow_reloc_function(program, &name);

        if (function == FLOW_NONE)
            continue;
        if (group == GROUP_ADDRESS_TAKEN) {
            program->functions[function].address_taken = true;
            program->functions[function].prototype = value;
        } else if (group == GROUP_INDIRECT_CALLERS &&
                   !flow_list_add(&program->functions[function].called_prototypes, value,
                                  resolver->error)) {
            return false;
        }
    }
    return true;
}

static bool ends_types(char character)
{
    return character == '|' || character == '\0';
}

/* A prototype is "#", its result and parameter types, and perhaps "|" and a calling convention. */
static bool same_types(const struct cubin *cubin, uint32_t left, uint32_t right, uint64_t *steps)
{
    const char *a = cubin_string(cubin, left);
    const char *b = cubin_string(cubin, right);

    if (!a || !b || a[0] != '#' || b[0] != '#')
        return true;

    size_t length = 0;

    while (a[length] == b[length] && !ends_types(a[length]))
        length++;
    *steps += 1 + length / COMPARED_BYTES_PER_STEP;
    return ends_types(a[length]) && ends_types(b[length]);
}

static bool may_call(const struct resolver *resolver, uint32_t caller, uint32_t callee,
                     uint64_t *steps)
{
    const struct flow_list *called = &resolver->program->functions[caller].called_prototypes;

    for (size_t i = 0; i < called->count && *steps <= resolver->program->steps_left; i++) {
        if (same_types(&resolver->program->cubin, called->items[i],
                       resolver->program->functions[callee].prototype, steps))
            return true;
    }
    return called->count == 0;
}

static bool from_prototypes(struct resolver *resolver, struct flow_site *site)
{
    site->provenance = resolver->program->functions[site->function].called_prototypes.count
                           ? PROVENANCE_PROTOTYPE
                           : PROVENANCE_ADDRESS_TAKEN;
    for (size_t i = 0; i < resolver->address_taken.count; i++) {
        uint32_t callee = resolver->address_taken.items[i];
        uint64_t steps = 0;
        bool matches = may_call(resolver, site->function, callee, &steps);

        if (!flow_spend(resolver->program, steps, resolver->error) ||
            (matches && !flow_add_target(resolver->program, site, callee, resolver->error)))
            return false;
    }
    return true;
}

/* A relative call cannot leave its section, so even an empty list is the whole answer. */
static bool from_own_section(struct resolver *resolver, struct flow_site *site)
{
    const struct flow_unit *unit = flow_unit_of(resolver->program, site);

    if (resolver->pointed_unit != unit) {
        resolver->pointed_unit = unit;
        free(resolver->pointed.items);
        resolver->pointed = (struct flow_list){0};
        if (!flow_pointed_functions(resolver->program, unit, &resolver->data_offsets,
                                    &resolver->pointed, &resolver->pointed_provenance,
                                    resolver->error))
            return false;
    }
    site->provenance = resolver->pointed_provenance;
    for (size_t i = 0; i < resolver->pointed.count; i++) {
        if (!flow_add_target(resolver->program, site, resolver->pointed.items[i], resolver->error))
            return false;
    }
    return true;
}

/* What data flow has shown so far about a target. */
struct finding {
    struct flow_list callees;
    struct flow_list driver_symbols;
    bool through_memory;
    bool failed;
    bool may_reach_driver; /* even if it has failed */
};

static bool note_callee(struct resolver *resolver, struct finding *finding, uint32_t callee)
{
    finding->failed |= callee == FLOW_NONE || resolver->program->functions[callee].is_kernel;
    return finding->failed || flow_list_add(&finding->callees, callee, resolver->error);
}

static bool note_slot(struct resolver *resolver, const struct flow_site *site, uint32_t bank,
                      uint64_t slot, struct finding *finding)
{
    const struct flow_program *program = resolver->program;
    const struct cubin *cubin = &program->cubin;

    if (bank == TABLE_BANK && !site->transfer.absolute)
        return note_callee(resolver, finding,
                           flow_table_function(program, flow_unit_of(program, site), slot));

    const struct cubin_reloc *reloc =
        bank == ADDRESS_BANK && site->transfer.absolute && cubin->address_bank
            ? cubin_reloc_within(&cubin->sections[cubin->address_bank], slot, 1)
            : NULL;

    if (!reloc || reloc->type != CUBIN_RELOC_64)
        return note_callee(resolver, finding, FLOW_NONE);
    if (cubin->symbols[reloc->symbol].entry.st_shndx != SHN_UNDEF)
        return note_callee(resolver, finding, flow_reloc_function(program, reloc));
    finding->failed |= !cubin_symbol_is_function(&cubin->symbols[reloc->symbol]) || reloc->addend;
    return flow_list_add(&finding->driver_symbols, reloc->symbol, resolver->error);
}

static bool note_origin(struct resolver *resolver, const struct flow_site *site, uint32_t half,
                        const struct flow_origin *origin, struct finding *finding)
{
    bool is_address = site->transfer.absolute &&
                      origin->kind == (half ? FLOW_FROM_ADDRESS_HIGH : FLOW_FROM_ADDRESS_LOW);
    struct flow_place entry = {origin->space, origin->place};

    finding->may_reach_driver |=
        is_address ? origin->space == 0
                   : (origin->kind == FLOW_FROM_BANK || origin->kind == FLOW_FROM_INDEXED_BANK) &&
                         origin->space == ADDRESS_BANK;
    if (origin->kind == FLOW_FROM_BANK)
        return note_slot(resolver, site, origin->space, origin->place - half * sizeof(uint32_t),
                         finding);
    return note_callee(resolver, finding,
                       is_address ? flow_function_at(resolver->program, entry) : FLOW_NONE);
}

static bool trace_half(struct resolver *resolver, const struct flow_site *site, uint32_t half,
                       struct finding *finding)
{
    struct flow_value value;

    if (!flow_value_before(resolver->values, site->function, site->offset,
                           flow_register(site->transfer.reg + half), &value))
        return false;
    finding->failed |= !flow_value_is_copied(&value);
    finding->through_memory |= value.flags & FLOW_DOUBTFUL;
    finding->may_reach_driver |= value.flags & FLOW_CROWDED;
    for (size_t i = 0; i < value.count; i++) {
        if (!note_origin(resolver, site, half, &value.origins[i], finding))
            return false;
    }
    return true;
}

/*
 * Succeeds where the target only ever comes from constants. A value that has been in memory may
 * have been replaced there on purpose, unless it is the compiler's own pointer into the driver.
 */
static bool from_data_flow(struct resolver *resolver, struct flow_site *site,
                           bool *may_reach_driver)
{
    const struct flow_precedent *precedent = resolver->precedent;
    uint32_t section = flow_unit_of(resolver->program, site)->section;
    struct finding finding = {
        .failed = precedent && precedent->kept_broad_set(precedent->context, section, site->offset),
    };
    bool traced =
        trace_half(resolver, site, 0, &finding) && trace_half(resolver, site, 1, &finding);

    if (traced && !finding.failed && finding.callees.count == 0) {
        site->provenance = PROVENANCE_DATA_FLOW;
        site->external = true;
        site->fixed = !finding.through_memory;
        site->driver_symbols = finding.driver_symbols;
        finding.driver_symbols.items = NULL;
        flow_list_normalize(&site->driver_symbols);
    } else if (!finding.failed && !finding.through_memory && finding.driver_symbols.count == 0) {
        site->provenance = PROVENANCE_DATA_FLOW;
        for (size_t i = 0; traced && i < finding.callees.count; i++)
            traced =
                flow_add_target(resolver->program, site, finding.callees.items[i], resolver->error);
    }
    *may_reach_driver = finding.may_reach_driver;
    free(finding.callees.items);
    free(finding.driver_symbols.items);
    return traced;
}

static bool resolve(struct resolver *resolver, struct flow_site *site)
{
    bool may_reach_driver = true;

    if (!site->gap && !flow_unit_of(resolver->program, site)->opaque &&
        !from_data_flow(resolver, site, &may_reach_driver))
        return false;
    if (site->provenance == PROVENANCE_NONE &&
        !(site->transfer.absolute ? from_prototypes(resolver, site)
                                  : from_own_section(resolver, site)))
        return false;
    /* A callback that the program never supplies has an empty set, and any call to it traps. */
    if (!site->gap && site->transfer.absolute && !site->external && site->targets.count == 0 &&
        may_reach_driver)
        site->gap = "no function of this module can be its target";
    flow_list_normalize(&site->targets);
    return true;
}

bool flow_resolve_indirect_calls(struct flow_program *program,
                                 const struct flow_precedent *precedent, struct error *error)
{
    struct resolver resolver = {
        .program = program,
        .precedent = precedent,
        .values = flow_values_new(program, error),
        .error = error,
    };
    bool resolved = resolver.values && read_callgraph(&resolver);

    for (uint32_t i = 0; resolved && i < program->function_count; i++) {
        if (program->functions[i].address_taken && !program->functions[i].is_kernel)
            resolved = flow_list_add(&resolver.address_taken, i, error);
    }
    for (size_t i = 0; resolved && i < program->site_count; i++) {
        if (program->sites[i].site_class == SITE_INDIRECT_CALL)
            resolved = resolve(&resolver, &program->sites[i]);
    }
    flow_values_free(resolver.values);
    free(resolver.address_taken.items);
    free(resolver.pointed.items);
    free(resolver.data_offsets.list.items);
    return resolved;
}
