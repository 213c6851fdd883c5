/*
 * Each kernel holds its own copy of every function that it may call. If several kernels share
 * pointers, a pointer is a slot in the kernel's call table. Otherwise there is no table, and a
 * pointer is the function's offset itself, in initialised data or in an immediate.
 */
#include "flow/stages/tables.h"

#include "sass/meaning.h"

enum {
    POINTER_BYTES = 8,
};

static uint32_t pointed_function(const struct flow_program *program, const struct flow_unit *unit,
                                 uint64_t pointer)
{
    uint32_t function =
        pointer > 0 && pointer < unit->code.size
            ? flow_function_at(program, (struct flow_place){unit->section, (uint32_t)pointer})
            : FLOW_NONE;

    return function != FLOW_NONE && program->functions[function].is_helper ? FLOW_NONE : function;
}

uint32_t flow_table_function(const struct flow_program *program, const struct flow_unit *unit,
                             uint64_t slot)
{
    const struct cubin_section *sections = program->cubin.sections;
    struct bytes entry;

    if (!bytes_slice(sections[sections[unit->section].table_bank].data, slot, POINTER_BYTES,
                     &entry))
        return FLOW_NONE;
    return pointed_function(program, unit, load_u64(entry.data));
}

static bool add_if_found(struct flow_list *functions, uint32_t function, struct error *error)
{
    return function == FLOW_NONE || flow_list_add(functions, function, error);
}

static bool scan_data(const struct flow_program *program, const struct flow_unit *unit,
                      struct bytes data, struct flow_list *functions, struct error *error)
{
    for (size_t at = 0; at + POINTER_BYTES <= data.size; at += POINTER_BYTES) {
        if (!add_if_found(functions, pointed_function(program, unit, load_u64(data.data + at)),
                          error))
            return false;
    }
    return true;
}

static bool list_data_offsets(const struct cubin *cubin, struct flow_data_offsets *data,
                              struct error *error)
{
    for (size_t i = 0; i < cubin->section_count; i++) {
        const struct cubin_section *section = &cubin->sections[i];

        if (!(section->header.sh_flags & SHF_ALLOC) || cubin_is_code(section))
            continue;
        for (size_t at = 0; at + POINTER_BYTES <= section->data.size; at += POINTER_BYTES) {
            uint64_t word = load_u64(section->data.data + at);

            if (word > 0 && word < FLOW_MAX_CODE_BYTES && word % SASS_INSN_BYTES == 0 &&
                !flow_list_add(&data->list, (uint32_t)word, error))
                return false;
        }
    }
    flow_list_normalize(&data->list);
    data->listed = true;
    return true;
}

static bool scan_for_offsets(const struct flow_program *program, const struct flow_unit *unit,
                             struct flow_data_offsets *data, struct flow_list *functions,
                             struct error *error)
{
    bool scanned = data->listed || list_data_offsets(&program->cubin, data, error);

    for (uint32_t i = 0; scanned && i < unit->function_count; i++) {
        uint32_t start = program->functions[unit->first_function + i].start;

        if (flow_list_has(&data->list, start))
            scanned = add_if_found(functions, pointed_function(program, unit, start), error);
    }
    for (uint32_t offset = 0; scanned && offset < unit->code.size; offset += SASS_INSN_BYTES) {
        struct sass_insn insn = flow_insn(unit, offset);

        if (sass_may_move_immediate(insn))
            scanned = add_if_found(
                functions, pointed_function(program, unit, sass_get(insn, SASS_IMMEDIATE)), error);
    }
    return scanned;
}

/* A function that nothing calls directly is there only because its address was taken. */
static bool add_uncalled(const struct flow_program *program, const struct flow_unit *unit,
                         struct flow_list *functions, struct error *error)
{
    bool *called = array_new(unit->function_count, sizeof(*called), error);
    bool added = called != NULL;

    for (uint32_t i = 0; added && i < unit->site_count; i++) {
        const struct flow_site *site = &program->sites[unit->first_site + i];

        if (site->site_class == SITE_DIRECT_CALL && site->targets.count == 1 &&
            site->targets.items[0] - unit->first_function < unit->function_count)
            called[site->targets.items[0] - unit->first_function] = true;
    }
    for (uint32_t i = 1; added && i < unit->function_count; i++) {
        if (!called[i] && !program->functions[unit->first_function + i].is_helper)
            added = flow_list_add(functions, unit->first_function + i, error);
    }
    free(called);
    return added;
}

bool flow_pointed_functions(const struct flow_program *program, const struct flow_unit *unit,
                            struct flow_data_offsets *data, struct flow_list *functions,
                            enum provenance *provenance, struct error *error)
{
    const struct cubin_section *sections = program->cubin.sections;

    if (!scan_data(program, unit, sections[sections[unit->section].table_bank].data, functions,
                   error))
        return false;
    *provenance = functions->count ? PROVENANCE_CALL_TABLE : PROVENANCE_ADDRESS_TAKEN;
    if (!functions->count && (!scan_for_offsets(program, unit, data, functions, error) ||
                              !add_uncalled(program, unit, functions, error)))
        return false;
    flow_list_normalize(functions);
    return true;
}
