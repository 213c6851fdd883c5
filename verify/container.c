/* Compares the two ELF files, leaving only the contents that later parts look into. */
#include "verify/context.h"

#include <string.h>

static bool verify_header(struct verifier *verifier)
{
    GElf_Ehdr expected = verifier->program.cubin.header;
    const GElf_Ehdr *found = &verifier->patched.header;

    expected.e_flags = cubin_flags_without_mercury(&verifier->program.cubin);
    expected.e_phoff = found->e_phoff;
    expected.e_shoff = found->e_shoff;
    expected.e_shnum = found->e_shnum;
    if (memcmp(&expected, found, sizeof(expected)) != 0)
        return reject(verifier, "the ELF header differs");
    if (verifier->patched.section_count < verify_kept_sections(verifier))
        return reject(verifier, "a section is missing");
    return true;
}

/* Whether another part of the verifier accounts for every byte of the section. */
static bool is_examined_elsewhere(const struct verifier *verifier, uint32_t index)
{
    const struct cubin *original = &verifier->program.cubin;
    const GElf_Shdr *header = &original->sections[index].header;

    if (verify_has_new_code(verifier, index) || verifier->allowances[index].has_lines ||
        verifier->allowances[index].has_frames || index == original->symbol_section ||
        index == original->info_section || header->sh_type == SHT_REL ||
        header->sh_type == SHT_RELA)
        return true;
    if ((verifier->export_bank && index == verifier->export_bank) ||
        (verifier->has_new_strings &&
         index == original->sections[original->symbol_section].header.sh_link))
        return true;
    if (header->sh_info >= original->section_count)
        return false;

    const struct cubin_section *code = &original->sections[header->sh_info];

    return code->info_section == index || code->param_bank == index;
}

static bool starts_with(struct bytes whole, struct bytes prefix)
{
    return bytes_slice(whole, 0, prefix.size, &whole) && bytes_equal(whole, prefix);
}

static size_t new_name_bytes(const struct verifier *verifier)
{
    size_t size = 0;

    for (size_t i = verify_kept_sections(verifier); i < verifier->patched.section_count; i++)
        size += strlen(verifier->patched.sections[i].name) + 1;
    return size;
}

static bool verify_kept_section(struct verifier *verifier, uint32_t index)
{
    const struct cubin *original = &verifier->program.cubin;
    const struct cubin_section *before = &original->sections[index];
    const struct cubin_section *after = &verifier->patched.sections[index];
    uint32_t registers = verifier->allowances[index].registers;
    bool dropped = cubin_is_mercury(before);
    bool names = index == original->names_section;
    bool examined = index > 0 && !dropped && is_examined_elsewhere(verifier, index);
    GElf_Shdr expected = dropped ? (GElf_Shdr){0} : before->header;

    if (expected.sh_type != SHT_NULL)
        expected.sh_offset = after->header.sh_offset;
    if (examined)
        expected.sh_size = after->header.sh_size;
    if (names)
        expected.sh_size += new_name_bytes(verifier);
    if (index == 0) /* its size holds a count of sections that is too large for the ELF header */
        expected.sh_size = verifier->patched.header.e_shnum ? 0 : verifier->patched.section_count;
    if (registers && expected.sh_info >> CUBIN_INFO_REGISTERS_SHIFT &&
        registers > verifier->program.metas[index].registers)
        expected.sh_info = before->symbol | registers << CUBIN_INFO_REGISTERS_SHIFT;
    if (memcmp(&expected, &after->header, sizeof(expected)) != 0 ||
        (expected.sh_addralign && expected.sh_offset % expected.sh_addralign))
        return reject(verifier, "its header differs");
    if (dropped || examined)
        return true;
    if (names ? !starts_with(after->data, before->data) : !bytes_equal(after->data, before->data))
        return reject(verifier, "its contents differ");
    return true;
}

static bool takes_addresses(const struct verifier *verifier, uint32_t section)
{
    return (section && section == verifier->export_bank) ||
           (section < verifier->program.cubin.section_count &&
            verifier->allowances[section].has_checks);
}

/* But for the exports' bank, the only new sections are tables of relocations. */
static bool verify_new_section(struct verifier *verifier, uint32_t index)
{
    static const char prefix[] = ".rela";
    const struct cubin *original = &verifier->program.cubin;
    const struct cubin_section *section = &verifier->patched.sections[index];
    const GElf_Shdr *header = &section->header;

    if (index == verifier->export_bank)
        return true;
    if (header->sh_type != SHT_RELA || header->sh_flags != SHF_INFO_LINK || header->sh_addr ||
        header->sh_link != original->symbol_section || header->sh_entsize != sizeof(Elf64_Rela) ||
        header->sh_size % sizeof(Elf64_Rela) || header->sh_addralign != sizeof(uint64_t) ||
        header->sh_offset % sizeof(uint64_t) || !takes_addresses(verifier, header->sh_info) ||
        strncmp(section->name, prefix, strlen(prefix)) != 0 ||
        strcmp(section->name + strlen(prefix), verifier->patched.sections[header->sh_info].name) !=
            0)
        return reject(verifier, "it is new, and not the relocations of a check");
    return true;
}

static bool holds(const GElf_Phdr *segment, const struct cubin_section *section)
{
    uint64_t start = section->header.sh_offset;

    return section->data.size > 0 && start >= segment->p_offset &&
           start + section->data.size <= segment->p_offset + segment->p_filesz;
}

/* A segment spans just the sections that it did before, or else the program header table. */
static bool verify_segment(struct verifier *verifier, size_t index)
{
    const struct cubin *original = &verifier->program.cubin;
    const GElf_Phdr *before = &original->segments[index];
    const GElf_Phdr *after = &verifier->patched.segments[index];
    bool is_table = before->p_offset == original->header.e_phoff && before->p_filesz > 0;
    size_t kept = verify_kept_sections(verifier);
    GElf_Phdr expected = *before;
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;

    for (size_t i = 1; !is_table && i < verifier->patched.section_count; i++) {
        const struct cubin_section *section = &verifier->patched.sections[i];
        bool held = i < kept && section->data.size && holds(before, &original->sections[i]);

        if (held != holds(after, section))
            return reject(verifier, "segment %zu holds other sections", index);
        if (held && section->header.sh_offset < start)
            start = section->header.sh_offset;
        if (held && section->header.sh_offset + section->data.size > end)
            end = section->header.sh_offset + section->data.size;
    }
    expected.p_offset = is_table ? verifier->patched.header.e_phoff : end ? start : after->p_offset;
    if (end) {
        expected.p_filesz = end - start;
        expected.p_memsz = before->p_memsz - before->p_filesz + expected.p_filesz;
    }
    return memcmp(&expected, after, sizeof(expected)) == 0 ||
           reject(verifier, "segment %zu differs", index);
}

bool verify_container(struct verifier *verifier)
{
    size_t kept = verify_kept_sections(verifier);

    if (!verify_header(verifier))
        return false;
    for (uint32_t i = 0; i < verifier->patched.section_count; i++) {
        if (!(i < kept ? verify_kept_section(verifier, i) : verify_new_section(verifier, i)))
            return error_context(verifier->error, "section %u", i);
    }
    for (size_t i = 0; i < verifier->patched.segment_count; i++) {
        if (!verify_segment(verifier, i))
            return false;
    }
    return true;
}
