/* Records, symbols, relocations and parameter banks differ only as the verified code requires. */
#include "verify/context.h"

#include "image/nvinfo.h"

#include <string.h>

static struct bytes before(const struct verifier *verifier, uint32_t section)
{
    return verifier->program.cubin.sections[section].data;
}

static struct bytes after(const struct verifier *verifier, uint32_t section)
{
    return verifier->patched.sections[section].data;
}

/* The size of a kernel's parameters with the private one, or 0 if it has none. */
static uint32_t new_param_bytes(const struct verifier *verifier, uint32_t section)
{
    const struct manifest_kernel *kernel = verifier->allowances[section].kernel;

    if (!kernel || kernel->private_offset == MANIFEST_NONE)
        return 0;
    return kernel->private_offset + verify_private_bytes(kernel);
}

static bool record_follows(const struct verifier *verifier, uint32_t section,
                           const struct nvinfo_record *old, const struct nvinfo_record *fresh)
{
    uint32_t param_bytes = new_param_bytes(verifier, section);
    bool is_size = param_bytes && old->attribute == NVINFO_PARAM_BYTES;
    size_t site = nvinfo_first_site(old);

    if (fresh->format != old->format || fresh->attribute != old->attribute ||
        fresh->value != (is_size ? param_bytes : old->value))
        return false;
    if (param_bytes && old->attribute == NVINFO_PARAM_BANK)
        return memcmp(fresh->payload.data, old->payload.data, 6) == 0 &&
               load_u16(fresh->payload.data + 6) == param_bytes;
    for (size_t at = 0; at < old->payload.size; at++) {
        if (at != site) {
            if (fresh->payload.data[at] != old->payload.data[at])
                return false;
            continue;
        }
        if (load_u32(fresh->payload.data + at) !=
            code_map_byte(&verifier->maps[section], load_u32(old->payload.data + at)))
            return false;
        site = nvinfo_next_site(old, site);
        at += sizeof(uint32_t) - 1;
    }
    return true;
}

/* After the original's records come the private parameter's, and nothing else. */
static bool declares_param(const struct verifier *verifier, uint32_t section, struct bytes added)
{
    const struct manifest_kernel *kernel = verifier->allowances[section].kernel;
    const struct cubin_meta *meta = &verifier->program.metas[section];
    uint32_t param_bytes = new_param_bytes(verifier, section);
    uint8_t param[NVINFO_PARAM_RECORD_BYTES];
    struct nvinfo_record size;
    struct nvinfo_record bank;
    size_t cursor = sizeof(param);

    if (!param_bytes)
        return added.size == 0;
    nvinfo_encode_param(param, meta->large_params, meta->param_count, kernel->private_offset,
                        verify_private_bytes(kernel));
    if (added.size < sizeof(param) || memcmp(added.data, param, sizeof(param)) != 0)
        return false;
    if (meta->param_count > 0)
        return added.size == cursor;
    return nvinfo_next(added, &cursor, &size) && nvinfo_next(added, &cursor, &bank) &&
           cursor == added.size && size.format == NVINFO_FORMAT_U16 &&
           size.attribute == NVINFO_PARAM_BYTES && size.value == param_bytes &&
           bank.attribute == NVINFO_PARAM_BANK && bank.payload.size == 8 &&
           load_u32(bank.payload.data) == meta->param_bank_symbol &&
           load_u32(bank.payload.data + 4) == (meta->param_base | param_bytes << 16);
}

static bool verify_records(struct verifier *verifier, uint32_t section)
{
    const struct allowance *allowance = &verifier->allowances[section];
    uint32_t info = verifier->program.cubin.sections[section].info_section;
    struct bytes records = after(verifier, info);
    struct nvinfo_record old;
    struct nvinfo_record fresh;
    size_t old_cursor = 0;
    size_t new_cursor = 0;

    if (!info || (!verify_has_new_code(verifier, section) && !allowance->kernel))
        return bytes_equal(before(verifier, info), records) ||
               reject(verifier, "its records differ");
    while (nvinfo_next(before(verifier, info), &old_cursor, &old)) {
        if (!nvinfo_next(records, &new_cursor, &fresh) ||
            !record_follows(verifier, section, &old, &fresh))
            return reject(verifier, "its record %#x does not agree with the code", old.attribute);
    }
    if (!bytes_slice(records, new_cursor, records.size - new_cursor, &records) ||
        !declares_param(verifier, section, records))
        return reject(verifier, "its added records are not the private parameter's");
    return true;
}

static bool verify_param_bank(struct verifier *verifier, uint32_t section)
{
    uint32_t bank = verifier->program.cubin.sections[section].param_bank;
    uint32_t param_bytes = new_param_bytes(verifier, section);
    struct bytes old = before(verifier, bank);
    struct bytes fresh = after(verifier, bank);
    bool agrees = fresh.size ==
                  (param_bytes ? verifier->program.metas[section].param_base + (size_t)param_bytes
                               : old.size);

    for (size_t at = old.size; agrees && at < fresh.size; at++)
        agrees = fresh.data[at] == 0;
    return (agrees && bytes_equal(old, (struct bytes){fresh.data, old.size})) ||
           reject(verifier, "its parameter bank does not agree with its parameters");
}

static bool verify_module_records(struct verifier *verifier)
{
    const struct flow_program *program = &verifier->program;
    struct bytes old = before(verifier, program->cubin.info_section);
    struct buffer expected = {0};

    if (!buffer_append(&expected, old.data, old.size, verifier->error))
        return false;
    for (size_t i = 0; i < program->unit_count; i++) {
        const struct allowance *allowance = &verifier->allowances[program->units[i].section];
        const struct cubin_meta *meta = program->units[i].meta;

        if (allowance->registers && meta->registers_position)
            store_u32(expected.data + meta->registers_position, allowance->registers);
        if (allowance->kernel && meta->stack_position)
            store_u32(expected.data + meta->stack_position,
                      meta->stack_bytes + allowance->kernel->added_stack_bytes);
    }

    bool agrees =
        bytes_equal(buffer_bytes(&expected), after(verifier, program->cubin.info_section));

    buffer_free(&expected);
    return agrees || reject(verifier, ".nv.info: a register count or stack size is wrong");
}

static bool verify_symbols(struct verifier *verifier)
{
    const struct cubin *original = &verifier->program.cubin;

    if (before(verifier, original->symbol_section).size +
            (verifier->export_bank ? sizeof(Elf64_Sym) : 0) !=
        after(verifier, original->symbol_section).size)
        return reject(verifier, "the number of symbols differs");
    for (uint32_t i = 0; i < original->symbol_count; i++) {
        GElf_Sym expected = original->symbols[i].entry;
        uint32_t section = original->symbols[i].section;

        if (verify_has_new_code(verifier, section) && original->sections[section].symbol == i)
            expected.st_size = after(verifier, section).size;
        if (expected.st_name != verifier->patched.symbols[i].entry.st_name &&
            verify_is_renamed(verifier, i))
            expected.st_name = verifier->patched.symbols[i].entry.st_name;
        if (memcmp(&expected, &verifier->patched.symbols[i].entry, sizeof(expected)) != 0)
            return reject(verifier, "symbol %u differs", i);
    }
    return true;
}

/* Old entries stay and follow their instructions. Other parts read the new ones. */
static bool verify_reloc_table(struct verifier *verifier, uint32_t table)
{
    const GElf_Shdr *header = &verifier->patched.sections[table].header;
    size_t entry_bytes = header->sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    bool is_old = table < verify_kept_sections(verifier);
    struct bytes old = is_old ? before(verifier, table) : (struct bytes){0};
    struct bytes fresh = after(verifier, table);
    uint32_t target = header->sh_info;

    if (target && target == verifier->export_bank)
        return fresh.size % entry_bytes == 0 && bytes_slice(fresh, 0, old.size, &fresh) &&
               bytes_equal(old, fresh);
    if (target >= verifier->program.cubin.section_count)
        return bytes_equal(old, fresh);

    const struct allowance *allowance = &verifier->allowances[target];
    bool may_grow = allowance->has_lines || allowance->has_frames ||
                    (allowance->has_checks && header->sh_type == SHT_RELA);

    if (!may_grow && !verify_has_new_code(verifier, target))
        return bytes_equal(old, fresh);
    if (fresh.size < old.size || old.size % entry_bytes || fresh.size % entry_bytes ||
        (fresh.size > old.size && !may_grow))
        return false;
    for (size_t at = 0; at < fresh.size; at += entry_bytes) {
        uint64_t offset = load_u64(fresh.data + at);

        if (at < old.size && memcmp(fresh.data + at + 8, old.data + at + 8, entry_bytes - 8) != 0)
            return false;
        /* Each of these opens a sequence, and debug.c finds it there. */
        if (allowance->has_lines && !verifier->survey.keeps_slots)
            continue;
        if (at < old.size
                ? offset != code_map_byte(&verifier->maps[target], load_u64(old.data + at))
                : offset < verify_outlying_start(verifier, target) ||
                      offset >= after(verifier, target).size)
            return false;
    }
    return true;
}

bool verify_metadata(struct verifier *verifier)
{
    for (size_t i = 0; i < verifier->program.unit_count; i++) {
        uint32_t section = verifier->program.units[i].section;

        if (!verify_records(verifier, section) || !verify_param_bank(verifier, section))
            return error_context(verifier->error, "section %u", section);
    }
    for (uint32_t i = 1; i < verifier->patched.section_count; i++) {
        uint32_t type = verifier->patched.sections[i].header.sh_type;

        if ((type == SHT_REL || type == SHT_RELA) && !verify_reloc_table(verifier, i))
            return reject(verifier, "section %u: its relocations do not agree with the code", i);
    }
    return verify_module_records(verifier) && verify_symbols(verifier);
}
