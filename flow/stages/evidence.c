/* Targets that the cubin states outright, in relocations and .nv.info records. */
#include "flow/stages/stages.h"

#include "flow/budget.h"
#include "image/nvinfo.h"

static bool is_call_reloc(const struct cubin_reloc *reloc)
{
    return reloc->type == CUBIN_RELOC_CALL_SM75 || reloc->type == CUBIN_RELOC_CALL_SM90;
}

static bool resolve_direct_call(struct flow_program *program, struct flow_site *site,
                                struct error *error)
{
    struct flow_unit *unit = flow_unit_of(program, site);
    const struct cubin_reloc *reloc =
        cubin_reloc_within(&program->cubin.sections[unit->section], site->offset, SASS_INSN_BYTES);
    uint32_t callee = FLOW_NONE;

    if (!site->transfer.absolute && !reloc) {
        callee = flow_function_at(
            program, (struct flow_place){unit->section, (uint32_t)site->transfer.base});
    } else if (site->transfer.absolute && reloc && is_call_reloc(reloc)) {
        site->external = program->cubin.symbols[reloc->symbol].entry.st_shndx == SHN_UNDEF;
        site->fixed = site->external;
        callee = flow_reloc_function(program, reloc);
    }
    if (callee != FLOW_NONE)
        return flow_add_target(program, site, callee, error);
    if (!site->external)
        unit->opaque = "a direct call names no function";
    return true;
}

/* `item` is one site's part of a record that nvinfo_is_understood has checked. */
static bool add_branch_targets(struct flow_program *program, struct flow_unit *unit,
                               const uint8_t *item, struct error *error)
{
    uint32_t index = flow_site_at(program, (struct flow_place){unit->section, load_u32(item)});

    if (index == FLOW_NONE || program->sites[index].site_class != SITE_INDIRECT_BRANCH)
        return true;

    struct flow_site *site = &program->sites[index];
    const struct flow_function *function = &program->functions[site->function];

    site->provenance = PROVENANCE_BRANCH_RECORD;
    for (size_t i = 0; i < load_u32(item + 8); i++) {
        uint32_t target = load_u32(item + NVINFO_BRANCH_HEADER_BYTES + i * sizeof(target));

        if (target < function->start || target >= function->end || target % SASS_INSN_BYTES) {
            unit->opaque = "a branch leaves its function";
            return true;
        }
        if (!flow_add_target(program, site, target, error))
            return false;
    }
    return true;
}

static bool read_branch_records(struct flow_program *program, struct flow_unit *unit,
                                struct error *error)
{
    const struct cubin_section *sections = program->cubin.sections;
    struct nvinfo_record record;
    size_t cursor = 0;

    while (nvinfo_next(sections[sections[unit->section].info_section].data, &cursor, &record)) {
        if (record.attribute != NVINFO_BRANCH_TARGETS)
            continue;
        for (size_t at = nvinfo_first_site(&record); at < record.payload.size;
             at = nvinfo_next_site(&record, at)) {
            if (!add_branch_targets(program, unit, record.payload.data + at, error))
                return false;
        }
    }
    return true;
}

/* A check compares a pair of registers with offsets in the section, or with whole addresses. */
static const char *operand_gap(const struct flow_program *program, const struct flow_site *site)
{
    enum {
        LAST_UNIFORM_PAIR = 60
    };
    const struct sass_transfer *transfer = &site->transfer;
    const struct flow_unit *unit = flow_unit_of(program, site);
    bool is_branch = site->site_class == SITE_INDIRECT_BRANCH;

    if (transfer->operand == SASS_OPERAND_BANK || (is_branch && transfer->absolute) ||
        (!is_branch && transfer->operand == SASS_OPERAND_UNIFORM))
        return "an operand form that has no check";
    if (transfer->base != 0 ||
        cubin_reloc_within(&program->cubin.sections[unit->section], site->offset, SASS_INSN_BYTES))
        return "the target is relative to an unknown base";

    /* After setmaxnreg, a warp can have more registers than its kernel declares. */
    uint32_t registers = unit->sets_register_limit ? SASS_MAX_REGISTERS : unit->meta->registers;

    if (transfer->reg % 2 ||
        (transfer->operand == SASS_OPERAND_UNIFORM ? transfer->reg > LAST_UNIFORM_PAIR
                                                   : transfer->reg + 1 >= registers))
        return "the target is not in a pair of registers";
    return NULL;
}

static bool read_site(struct flow_program *program, struct flow_site *site, struct error *error)
{
    if (site->site_class == SITE_DIRECT_CALL)
        return resolve_direct_call(program, site, error);
    if (site->site_class != SITE_INDIRECT_BRANCH)
        return true;
    flow_list_normalize(&site->targets);
    /* Without all of a function's edges, nothing else in it can be followed either. */
    if (site->provenance == PROVENANCE_NONE)
        flow_unit_of(program, site)->opaque = "an indirect branch has no list of targets";
    return true;
}

static void find_taken_addresses(struct flow_program *program)
{
    for (size_t i = 0; i < program->cubin.reloc_count; i++) {
        const struct cubin_reloc *reloc = &program->cubin.relocs[i];

        if (!(program->cubin.sections[reloc->section].header.sh_flags & SHF_ALLOC) ||
            is_call_reloc(reloc))
            continue;

        uint32_t function = flow_reloc_function(program, reloc);

        if (function != FLOW_NONE)
            program->functions[function].address_taken = true;
    }
}

bool flow_read_evidence(struct flow_program *program, struct error *error)
{
    find_taken_addresses(program);
    for (size_t i = 0; i < program->unit_count; i++) {
        if (program->units[i].site_count &&
            !read_branch_records(program, &program->units[i], error))
            return false;
    }
    for (size_t i = 0; i < program->site_count; i++) {
        if (!read_site(program, &program->sites[i], error))
            return false;
    }
    return true;
}

void flow_check_operands(struct flow_program *program)
{
    for (size_t i = 0; i < program->site_count; i++) {
        if (program->sites[i].site_class != SITE_DIRECT_CALL)
            program->sites[i].gap = operand_gap(program, &program->sites[i]);
    }
}
