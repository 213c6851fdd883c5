/* The list from which the shim learns the exports' addresses holds the manifest's, and no others.
 */
#include "verify/context.h"

#include "flow/exports.h"

#include <string.h>

/* What a section has gained at its end, provided that the rest is the original's. */
static bool find_added(const struct verifier *verifier, uint32_t section, struct bytes *added)
{
    struct bytes before = section < verify_kept_sections(verifier)
                              ? verifier->program.cubin.sections[section].data
                              : (struct bytes){0};
    struct bytes after = verifier->patched.sections[section].data;

    return bytes_slice(after, before.size, after.size - before.size, added) &&
           bytes_equal(before, (struct bytes){after.data, before.size});
}

static bool is_new_bank(const struct cubin_section *section)
{
    const GElf_Shdr expected = {
        .sh_name = section->header.sh_name,
        .sh_type = SHT_PROGBITS,
        .sh_flags = SHF_ALLOC,
        .sh_offset = align_up(section->header.sh_offset, sizeof(uint64_t)),
        .sh_size = section->data.size,
        .sh_addralign = sizeof(uint64_t),
    };

    return strcmp(section->name, EXPORTS_SECTION) == 0 &&
           memcmp(&expected, &section->header, sizeof(expected)) == 0;
}

static bool bank_has_room(const struct verifier *verifier, const GElf_Sym *list)
{
    struct bytes added;
    bool agrees =
        find_added(verifier, list->st_shndx, &added) &&
        verifier->patched.sections[list->st_shndx].data.size == list->st_value + list->st_size;

    for (size_t i = 0; agrees && i < added.size; i++)
        agrees = added.data[i] == 0;
    return agrees;
}

static bool symbol_is_added(const struct verifier *verifier, uint32_t strings, const GElf_Sym *list)
{
    const struct bytes name = {(const uint8_t *)EXPORTS_SYMBOL, sizeof(EXPORTS_SYMBOL)};
    size_t index = verifier->program.cubin.symbol_count;
    struct bytes added;

    return verifier->patched.symbol_count == index + 1 &&
           memcmp(&verifier->patched.symbols[index].entry, list, sizeof(*list)) == 0 &&
           find_added(verifier, strings, &added) && bytes_slice(added, 0, name.size, &added) &&
           bytes_equal(added, name);
}

/* metadata.c sees that the `old_count` of the original are still there. They all lie before the
 * list. */
static bool relocs_fill_list(const struct verifier *verifier, size_t old_count,
                             const GElf_Sym *list)
{
    const struct cubin *patched = &verifier->patched;
    const struct cubin_section *bank = &patched->sections[list->st_shndx];
    bool agree = bank->reloc_count == old_count + verifier->manifest->export_count;

    for (size_t i = 0; agree && i < verifier->manifest->export_count; i++) {
        const struct manifest_export *export = &verifier->manifest->exports[i];
        const struct cubin_reloc *reloc = &bank->relocs[old_count + i];

        agree = reloc->offset == list->st_value + i * sizeof(uint64_t) &&
                reloc->type == CUBIN_RELOC_64 && reloc->addend == export->offset &&
                reloc->symbol == verifier->program.cubin.sections[export->section].symbol;
    }
    return agree;
}

bool verify_export_list(struct verifier *verifier)
{
    const struct cubin *original = &verifier->program.cubin;
    struct flow_export_list place = flow_place_export_list(original);
    uint32_t strings = original->sections[original->symbol_section].header.sh_link;
    size_t kept = verify_kept_sections(verifier);
    const GElf_Sym list = {
        .st_name = (uint32_t)original->sections[strings].data.size,
        .st_info = GELF_ST_INFO(STB_GLOBAL, STT_OBJECT),
        .st_shndx = (uint16_t)(place.section ? place.section : kept),
        .st_value = place.offset,
        .st_size = verifier->manifest->export_count * sizeof(uint64_t),
    };

    if (verifier->patched.section_count < kept + !place.section || strings >= kept ||
        (!place.section && !is_new_bank(&verifier->patched.sections[kept])) ||
        !bank_has_room(verifier, &list))
        return reject(verifier, "exports: %s has no room for their addresses", EXPORTS_SECTION);
    if (!symbol_is_added(verifier, strings, &list))
        return reject(verifier, "exports: %s does not name their addresses", EXPORTS_SYMBOL);
    if (!relocs_fill_list(verifier,
                          place.section ? original->sections[place.section].reloc_count : 0, &list))
        return reject(verifier, "exports: the driver would list other addresses");
    verifier->export_bank = list.st_shndx;
    return true;
}
