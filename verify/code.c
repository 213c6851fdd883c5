/*
 * A section keeps its original instructions, none of which can branch past their end, and every set
 * lies within them. So a check is entered only by the branch that replaced its site.
 */
#include "verify/cfi/contract.h"

#include <string.h>

struct section {
    struct verifier *verifier;
    const struct flow_unit *unit;
    const struct cubin_section *patched;
    struct listing_line *lines; /* of its new code */
    size_t line_count;
};

static size_t relocs_at(const struct cubin_section *section, uint32_t offset,
                        const struct cubin_reloc **first)
{
    size_t count = 0;

    *first = cubin_reloc_within(section, offset, SASS_INSN_BYTES);
    while (*first && *first + count < section->relocs + section->reloc_count &&
           (*first)[count].offset < (uint64_t)offset + SASS_INSN_BYTES)
        count++;
    return count;
}

static bool takes_relocation(const struct sass_arch *arch, const struct sass_op *op, uint32_t type)
{
    if (sass_op_is_absolute(op))
        return type == (arch->split_targets ? CUBIN_RELOC_CALL_SM90 : CUBIN_RELOC_CALL_SM75);
    return (type == CUBIN_RELOC_LOW_32 || type == CUBIN_RELOC_HIGH_32) && op->value == 0 &&
           (op->kind == OP_MOVE_IMMEDIATE || op->kind == OP_COMPARE_IMMEDIATE);
}

/* A relocation in a check can only put a code address, or half of one, into an empty field. */
static bool read_address(const struct section *section, uint32_t offset, struct listing_line *line)
{
    const struct cubin *original = &section->verifier->program.cubin;
    const struct cubin_reloc *reloc;
    size_t count = relocs_at(section->patched, offset, &reloc);

    if (count == 0)
        return !sass_op_is_absolute(&line->op);
    if (count > 1 || reloc->offset != offset || reloc->symbol >= original->symbol_count ||
        reloc->addend < 0 || reloc->addend > UINT32_MAX)
        return false;
    line->relocated = true;
    line->high = reloc->type == CUBIN_RELOC_HIGH_32;

    uint32_t home = original->symbols[reloc->symbol].section;

    line->address = (struct flow_place){home, home ? (uint32_t)reloc->addend : reloc->symbol};
    return takes_relocation(section->verifier->program.arch, &line->op, reloc->type) &&
           (home ? original->sections[home].symbol == reloc->symbol : reloc->addend == 0);
}

/* It is the original in all but its predicates, which the branch took over, and further waits. */
static bool is_moved_transfer(const struct section *section, const struct manifest_site *site,
                              uint32_t offset)
{
    const struct cubin_reloc *ignored;
    struct sass_insn found = sass_load(section->patched->data.data + offset);

    if (sass_get(found, SASS_OPCODE) != sass_get(sass_load(site->window), SASS_OPCODE))
        return false;

    struct sass_insn expected = sass_transfer_move(section->verifier->program.arch,
                                                   sass_load(site->window), site->offset, offset);

    sass_set(&expected, SASS_WAIT_MASK,
             sass_get(expected, SASS_WAIT_MASK) | sass_get(found, SASS_WAIT_MASK));
    return sass_equal(found, expected) &&
           relocs_at(section->patched, offset, &ignored) ==
               relocs_at(&section->verifier->program.cubin.sections[site->section], site->offset,
                         &ignored);
}

/* Where the branch in a site's place leads, or 0 if it is not just such a branch. */
static uint32_t entry_of(const struct section *section, const struct manifest_site *site)
{
    const struct sass_arch *arch = section->verifier->program.arch;
    struct sass_insn found = sass_load(section->patched->data.data + site->offset);
    int64_t target = sass_transfer_decode(arch, found, site->offset).base;

    if (target < (int64_t)section->unit->code.size ||
        target >= (int64_t)section->patched->data.size || target % SASS_INSN_BYTES ||
        !sass_equal(found, sass_transfer_divert(arch, sass_load(site->window), site->offset,
                                                (uint32_t)target)))
        return 0;
    return (uint32_t)target;
}

static bool unchanged(const struct section *section, size_t start, size_t end)
{
    return memcmp(section->unit->code.data + start, section->patched->data.data + start,
                  end - start) == 0 ||
           reject(section->verifier, "section %u: an instruction from %#zx to %#zx has changed",
                  section->unit->section, start, end);
}

static bool blame(const struct section *section, const struct manifest_site *site)
{
    struct verifier *verifier = section->verifier;

    return error_context(verifier->error, "sites[%td]", site - verifier->manifest->sites);
}

/* Each site's own instruction lies between the start of its check and that of the next. */
static bool find_transfer(const struct section *section, uint32_t index, uint32_t start,
                          uint32_t end)
{
    struct verifier *verifier = section->verifier;

    if (!start || start >= end)
        return reject(verifier, "it does not branch to its own check");
    for (uint32_t offset = start; offset < end; offset += SASS_INSN_BYTES) {
        if (is_moved_transfer(section, verifier->claims[index], offset)) {
            section->lines[(offset - section->unit->code.size) / SASS_INSN_BYTES].transfer_of =
                verifier->claims[index];
            verifier->moved_to[index] = offset;
            return true;
        }
    }
    return reject(verifier, "its own instruction is missing from its check");
}

/* Checks start in the order of their sites, so going backwards each one ends where the last began.
 */
static bool find_checks(const struct section *section)
{
    struct verifier *verifier = section->verifier;
    const struct flow_unit *unit = section->unit;
    size_t compared_from = unit->code.size;
    uint32_t end = (uint32_t)section->patched->data.size;

    for (uint32_t i = unit->first_site + unit->site_count; i-- > unit->first_site;) {
        const struct manifest_site *site = verifier->claims[i];

        if (verify_rewrite_of(verifier, i)->form == FORM_NONE)
            continue;
        if (!unchanged(section, site->offset + SASS_INSN_BYTES, compared_from))
            return false;
        if (!find_transfer(section, i, entry_of(section, site), end))
            return blame(section, site);
        compared_from = site->offset;
        end = entry_of(section, site);
    }
    if (end != unit->code.size)
        return reject(verifier, "section %u: it has new code outside its checks", unit->section);
    return unchanged(section, 0, compared_from);
}

static bool read_lines(const struct section *section)
{
    struct verifier *verifier = section->verifier;

    for (size_t i = 0; i < section->line_count; i++) {
        struct listing_line *line = &section->lines[i];
        uint32_t offset = (uint32_t)(section->unit->code.size + i * SASS_INSN_BYTES);

        line->insn = sass_load(section->patched->data.data + offset);
        if (line->transfer_of)
            continue;
        if (!sass_op_decode(verifier->program.arch, line->insn, offset, &line->op))
            return reject(verifier, "section %u: %#x: an instruction that no check may have",
                          section->unit->section, offset);
        if (!read_address(section, offset, line))
            return reject(verifier, "section %u: %#x: a relocation that no check may have",
                          section->unit->section, offset);
    }
    return true;
}

static bool verify_one_check(const struct section *section, uint32_t index)
{
    struct verifier *verifier = section->verifier;
    const struct manifest_site *site = verifier->claims[index];
    const struct check_code code = {
        .lines = section->lines,
        .line_count = section->line_count,
        .start = (uint32_t)section->unit->code.size,
        .entry = entry_of(section, site),
        .waited = sass_get(sass_load(section->patched->data.data + site->offset), SASS_WAIT_MASK),
    };

    return verify_check(verifier, index, &code) || blame(section, site);
}

bool verify_code(struct verifier *verifier, const struct flow_unit *unit)
{
    struct section section = {
        .verifier = verifier, .unit = unit, .patched = &verifier->patched.sections[unit->section]};
    size_t size = section.patched->data.size;

    if (size <= unit->code.size || size > INT32_MAX || size % SASS_CODE_ALIGNMENT)
        return reject(verifier, "section %u: %zu bytes is not a valid size", unit->section, size);
    section.line_count = (size - unit->code.size) / SASS_INSN_BYTES;
    section.lines = array_new(section.line_count, sizeof(*section.lines), verifier->error);

    bool accepted = section.lines && find_checks(&section) && read_lines(&section);

    for (uint32_t i = unit->first_site; accepted && i < unit->first_site + unit->site_count; i++)
        accepted =
            verify_rewrite_of(verifier, i)->form == FORM_NONE || verify_one_check(&section, i);
    free(section.lines);
    return accepted;
}
