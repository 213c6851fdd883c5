/* Finds the places that another module's code may go to, and the sites that may go to it. */
#include "flow/exports.h"

#include "common/digest.h"
#include "flow/budget.h"
#include "flow/graph.h"
#include "flow/stages/stages.h"

#include <string.h>

/* Whether one more symbol and one more section need nothing but an entry and a name each. */
static bool has_plain_tables(const struct cubin *cubin)
{
    for (size_t i = 0; i < cubin->section_count; i++) {
        if (cubin->sections[i].header.sh_type == SHT_SYMTAB_SHNDX)
            return false;
    }
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        if (strcmp(cubin->symbols[i].name, EXPORTS_SYMBOL) == 0)
            return false;
    }
    return cubin->section_count < SHN_LORESERVE &&
           cubin->sections[cubin->symbol_section].header.sh_link != cubin->names_section;
}

struct flow_export_list flow_place_export_list(const struct cubin *cubin)
{
    struct flow_export_list list = {0};

    for (uint32_t i = 1; i < cubin->section_count && !list.section; i++) {
        if (strcmp(cubin->sections[i].name, EXPORTS_SECTION) == 0)
            list.section = i;
    }

    const struct cubin_section *bank = &cubin->sections[list.section];

    if (!has_plain_tables(cubin) || bank->data.size > EXPORTS_BANK_BYTES ||
        (list.section && (bank->header.sh_type != SHT_PROGBITS || bank->header.sh_info ||
                          bank->header.sh_flags != SHF_ALLOC ||
                          cubin_reloc_within(bank, bank->data.size, UINT32_MAX))))
        return list;
    list.offset = (uint32_t)align_up(bank->data.size, sizeof(uint64_t));
    list.capacity = (EXPORTS_BANK_BYTES - list.offset) / sizeof(uint64_t);
    return list;
}

/*
 * Marks the functions that can reach a call through a slot of the module's bank, which has no
 * check. Under another module's kernel, it would take its target from that module's bank.
 */
static void find_bank_users(struct flow_program *program, bool *uses_bank)
{
    uint32_t *found = program->worklist;
    size_t count = 0;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];

        if (site->site_class == SITE_INDIRECT_CALL && site->fixed && !uses_bank[site->function]) {
            uses_bank[site->function] = true;
            found[count++] = site->function;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const struct flow_list *callers = &program->functions[found[i]].callers;

        for (size_t k = 0; k < callers->count; k++) {
            uint32_t caller = program->sites[callers->items[k]].function;

            if (!uses_bank[caller])
                found[count++] = caller;
            uses_bank[caller] = true;
        }
    }
}

/* Adds nothing for a prototype of a form that we do not know. */
static bool add_export(struct flow_program *program, struct flow_export export, uint32_t prototype,
                       struct error *error)
{
    const char *text = cubin_string(&program->cubin, prototype);
    struct digest digest;

    if (!text || text[0] != '#')
        return true;

    const struct bytes types = {(const uint8_t *)text, strcspn(text, "|")};

    if (!flow_spend(program, types.size, error) || !flow_count_targets(program, 1, error) ||
        !digest_compute(types, &digest, error) ||
        !ARRAY_PUSH(program->exports, program->export_count, error))
        return false;
    export.tag |= load_u32(digest.bytes) & INT32_MAX & ~(uint32_t)EXPORT_KINDS;
    program->exports[program->export_count - 1] = export;
    return true;
}

static bool can_be_called(const struct flow_program *program, const struct flow_function *function)
{
    for (size_t i = 0; i < function->returns.count; i++) {
        if (!program->sites[function->returns.items[i]].transfer.absolute)
            return false;
    }
    return function->address_taken && !function->is_kernel &&
           !program->units[function->unit].meta->is_kernel;
}

static bool export_entry(struct flow_program *program, uint32_t index, struct error *error)
{
    struct flow_function *function = &program->functions[index];
    uint32_t first = (uint32_t)program->export_count;

    if (!add_export(program, (struct flow_export){index, function->start, EXPORT_FUNCTION},
                    function->prototype, error))
        return false;
    function->exported = program->export_count > first;
    for (size_t i = 0; function->exported && i < function->returns.count; i++) {
        program->sites[function->returns.items[i]].first_export = first;
        program->sites[function->returns.items[i]].export_count = 1;
    }
    return true;
}

/* The cubin says which prototypes a function calls through, but not at which of its sites. */
static bool export_continuation(struct flow_program *program, struct flow_site *call,
                                struct error *error)
{
    const struct flow_list *prototypes = &program->functions[call->function].called_prototypes;
    const struct flow_export export = {call->function, call->offset + SASS_INSN_BYTES,
                                       EXPORT_CONTINUATION};

    if (call->provenance != PROVENANCE_PROTOTYPE || call->gap ||
        flow_continuation(program, call) == FLOW_NONE)
        return true;
    call->first_export = (uint32_t)program->export_count;
    for (size_t i = 0; i < prototypes->count; i++) {
        if (!add_export(program, export, prototypes->items[i], error))
            return false;
    }
    call->export_count = (uint32_t)program->export_count - call->first_export;
    return true;
}

static bool export_function(struct flow_program *program, uint32_t index, bool uses_bank,
                            struct error *error)
{
    struct flow_function *function = &program->functions[index];

    if (program->units[function->unit].opaque)
        return true;
    flow_list_normalize(&function->called_prototypes);
    if (!uses_bank && can_be_called(program, function) && !export_entry(program, index, error))
        return false;
    for (uint32_t i = 0; i < function->site_count; i++) {
        if (!export_continuation(program, &program->sites[function->first_site + i], error))
            return false;
    }
    return true;
}

bool flow_find_exports(struct flow_program *program, struct error *error)
{
    struct flow_unit *units = program->units;
    bool *uses_bank = array_new(program->function_count, sizeof(*uses_bank), error);
    bool found = uses_bank != NULL;

    if (found)
        find_bank_users(program, uses_bank);
    for (uint32_t i = 0; found && i < program->function_count; i++)
        found = export_function(program, i, uses_bank[i], error);
    free(uses_bank);
    for (size_t i = 0; i < program->export_count; i++)
        units[units[program->functions[program->exports[i].function].unit].component].shared = true;
    for (size_t i = 0; i < program->unit_count; i++)
        units[i].shared = units[units[i].component].shared;
    return found;
}
