/* Splits code sections into functions, by their symbols, and finds every transfer in them. */
#include "flow/stages/stages.h"

#include <string.h>

struct entry {
    uint32_t section;
    uint32_t offset;
    uint32_t symbol; /* or FLOW_NONE */
};

struct entries {
    struct entry *items;
    size_t count;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;

    if (a->section != b->section)
        return COMPARE(a->section, b->section);
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->symbol, b->symbol);
}

static bool add_entry(const struct cubin *cubin, struct entries *entries, uint32_t section,
                      uint64_t offset, uint32_t symbol, struct error *error)
{
    if (offset == 0 || offset >= cubin->sections[section].data.size || offset % SASS_INSN_BYTES ||
        offset > FLOW_MAX_CODE_BYTES)
        return true;

    struct entry *entry = ARRAY_PUSH(entries->items, entries->count, error);

    if (entry)
        *entry = (struct entry){section, (uint32_t)offset, symbol};
    return entry != NULL;
}

/* With setmaxnreg, the compiler copies a function for each register count, and names only one. */
static bool list_copies(const struct flow_program *program, uint32_t section,
                        struct entries *entries, struct error *error)
{
    struct bytes code = program->cubin.sections[section].data;

    for (size_t at = 0; at + SASS_INSN_BYTES <= code.size; at += SASS_INSN_BYTES) {
        struct sass_transfer call =
            sass_transfer_decode(program->arch, sass_load(code.data + at), (uint32_t)at);

        if (call.flow == SASS_FLOW_CALL && !call.absolute && !call.conditional &&
            !add_entry(&program->cubin, entries, section, (uint64_t)call.base, FLOW_NONE, error))
            return false;
    }
    return true;
}

static bool list_entries(const struct flow_program *program, struct entries *entries,
                         struct error *error)
{
    const struct cubin *cubin = &program->cubin;

    for (uint32_t i = 1; i < cubin->symbol_count; i++) {
        const struct cubin_symbol *symbol = &cubin->symbols[i];

        if (cubin_symbol_is_function(symbol) && cubin_is_code(&cubin->sections[symbol->section]) &&
            !add_entry(cubin, entries, symbol->section, symbol->entry.st_value, i, error))
            return false;
    }
    for (uint32_t i = 1; i < cubin->section_count; i++) {
        if (program->metas[i].reconfigures_registers && !list_copies(program, i, entries, error))
            return false;
    }
    ARRAY_SORT(entries->items, entries->count, compare_entries);
    return true;
}

/* The compiler calls its copy of a function inside a kernel "$kernel$function". */
static const char *plain_name(const char *name)
{
    const char *last = strrchr(name, '$');

    return name[0] == '$' && last[1] ? last + 1 : name;
}

static bool add_function(struct flow_program *program, const char *name, uint32_t start,
                         struct error *error)
{
    static const char helper_prefix[] = "$__internal_";
    struct flow_unit *unit = &program->units[program->unit_count - 1];

    if (start > 0 && program->functions[program->function_count - 1].start == start)
        return true;

    struct flow_function *function = ARRAY_PUSH(program->functions, program->function_count, error);

    if (!function)
        return false;
    *function = (struct flow_function){
        .name = start ? plain_name(name) : name,
        .is_helper = strncmp(name, helper_prefix, strlen(helper_prefix)) == 0,
        .unit = (uint32_t)program->unit_count - 1,
        .start = start,
        .end = (uint32_t)unit->code.size,
        .is_kernel = start == 0 && unit->meta->is_kernel,
    };
    if (unit->function_count++ > 0)
        function[-1].end = start;
    return true;
}

static bool add_unit(struct flow_program *program, uint32_t index, struct error *error)
{
    const struct cubin_section *section = &program->cubin.sections[index];

    if (section->data.size > FLOW_MAX_CODE_BYTES)
        return error_set(error, REASON_LIMIT, "section %u has more than %d bytes of code", index,
                         FLOW_MAX_CODE_BYTES);
    if (section->data.size % SASS_INSN_BYTES)
        return error_set(error, REASON_BAD_IMAGE, "section %u ends inside an instruction", index);

    struct flow_unit *unit = ARRAY_PUSH(program->units, program->unit_count, error);

    if (!unit)
        return false;
    *unit = (struct flow_unit){
        .section = index,
        .code = section->data,
        .meta = &program->metas[index],
        .first_function = (uint32_t)program->function_count,
        .component = (uint32_t)program->unit_count - 1,
        .sets_register_limit = program->metas[index].reconfigures_registers,
    };
    program->unit_of_section[index] = unit->component;
    return add_function(
        program, section->symbol ? program->cubin.symbols[section->symbol].name : section->name, 0,
        error);
}

static bool find_functions(struct flow_program *program, struct error *error)
{
    const struct cubin *cubin = &program->cubin;
    struct entries entries = {0};
    size_t next = 0;
    bool found = list_entries(program, &entries, error);

    for (uint32_t i = 0; found && i < cubin->section_count; i++) {
        program->unit_of_section[i] = FLOW_NONE;
        if (cubin_is_code(&cubin->sections[i]))
            found = add_unit(program, i, error);
        for (; found && next < entries.count && entries.items[next].section == i; next++) {
            const struct entry *entry = &entries.items[next];

            found = add_function(program,
                                 entry->symbol == FLOW_NONE ? "(unnamed copy)"
                                                            : cubin->symbols[entry->symbol].name,
                                 entry->offset, error);
        }
    }
    free(entries.items);
    return found;
}

static bool add_site(struct flow_program *program, struct flow_site site, struct error *error)
{
    if (program->site_count == FLOW_MAX_SITES)
        return error_set(error, REASON_LIMIT, "more than %d sites", FLOW_MAX_SITES);

    struct flow_site *slot = ARRAY_PUSH(program->sites, program->site_count, error);

    if (!slot)
        return false;
    *slot = site;
    program->functions[site.function].site_count++;
    flow_unit_of(program, slot)->site_count++;
    return site.site_class != SITE_RETURN ||
           flow_list_add(&program->functions[site.function].returns,
                         (uint32_t)program->site_count - 1, error);
}

static void check_jump(struct flow_program *program, const struct flow_site *jump)
{
    const struct flow_function *function = &program->functions[jump->function];
    int64_t target = jump->transfer.base;

    if (target < function->start || target >= function->end || target % SASS_INSN_BYTES)
        flow_unit_of(program, jump)->opaque = "a branch leaves its function";
}

/* On sm_80 to sm_89 a relative call that names no function is a way out of a loop. */
static bool is_disguised_jump(const struct flow_program *program, const struct flow_site *call)
{
    struct flow_place target = {flow_unit_of(program, call)->section,
                                (uint32_t)call->transfer.base};

    return !call->transfer.absolute &&
           (call->transfer.base != target.offset || flow_function_at(program, target) == FLOW_NONE);
}

static bool add_transfer(struct flow_program *program, struct flow_site site, struct error *error)
{
    if (site.transfer.flow == SASS_FLOW_JUMP ||
        (site.transfer.flow == SASS_FLOW_CALL && is_disguised_jump(program, &site))) {
        check_jump(program, &site);
        return true;
    }
    switch (site.transfer.flow) {
    case SASS_FLOW_CALL:
        site.site_class = SITE_DIRECT_CALL;
        break;
    case SASS_FLOW_INDIRECT_CALL:
        site.site_class = SITE_INDIRECT_CALL;
        break;
    case SASS_FLOW_INDIRECT_BRANCH:
        site.site_class = SITE_INDIRECT_BRANCH;
        break;
    case SASS_FLOW_RETURN:
        site.site_class = SITE_RETURN;
        break;
    case SASS_FLOW_UNKNOWN:
        site.site_class = SITE_MODULE;
        flow_unit_of(program, &site)->opaque = "an unknown control-flow instruction";
        break;
    default:
        return true;
    }
    return add_site(program, site, error);
}

/* Whether the function's last instruction, padding aside, lets a thread run on into the next. */
static bool runs_off_its_end(const struct flow_program *program,
                             const struct flow_function *function)
{
    const struct flow_unit *unit = &program->units[function->unit];
    uint32_t offset = function->end;
    struct sass_transfer last;

    do {
        offset -= SASS_INSN_BYTES;
        last = sass_transfer_decode(program->arch, flow_insn(unit, offset), offset);
    } while (offset > function->start && sass_is_nop(flow_insn(unit, offset)));
    return last.flow == SASS_FLOW_NEXT || last.conditional ||
           (function->end == unit->code.size && last.flow != SASS_FLOW_TRAP &&
            sass_falls_through(&last));
}

static bool scan_function(struct flow_program *program, uint32_t index, struct error *error)
{
    struct flow_function *function = &program->functions[index];
    struct flow_unit *unit = &program->units[function->unit];

    function->first_site = (uint32_t)program->site_count;
    for (uint32_t offset = function->start; offset < function->end; offset += SASS_INSN_BYTES) {
        struct sass_insn insn = flow_insn(unit, offset);

        if (!sass_may_transfer(insn))
            continue;

        struct flow_site site = {
            .function = index,
            .offset = offset,
            .transfer = sass_transfer_decode(program->arch, insn, offset),
        };

        if (!add_transfer(program, site, error))
            return false;
    }
    if (runs_off_its_end(program, function))
        unit->opaque = "a function runs past its end";
    return true;
}

bool flow_scan(struct flow_program *program, struct error *error)
{
    program->unit_of_section = array_new(program->cubin.section_count, sizeof(uint32_t), error);
    if (!program->unit_of_section || !find_functions(program, error))
        return false;
    for (size_t i = 0; i < program->unit_count; i++) {
        struct flow_unit *unit = &program->units[i];

        unit->first_site = (uint32_t)program->site_count;
        for (uint32_t k = 0; k < unit->function_count; k++) {
            if (!scan_function(program, unit->first_function + k, error))
                return false;
        }
        if (!unit->opaque && !unit->meta->understood)
            unit->opaque = "metadata that is not understood";
    }
    return true;
}
