#include "patch/cfi/export_list.h"

#include "flow/exports.h"

bool patch_list_exports(struct cubin_draft *draft, const struct manifest *manifest,
                        struct error *error)
{
    const GElf_Shdr new_bank = {
        .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, .sh_addralign = sizeof(uint64_t)};
    struct flow_export_list list = flow_place_export_list(draft->cubin);

    if (!list.section &&
        !cubin_draft_add_section(draft, EXPORTS_SECTION, new_bank, &list.section, error))
        return false;

    const GElf_Sym symbol = {
        .st_info = GELF_ST_INFO(STB_GLOBAL, STT_OBJECT),
        .st_shndx = (uint16_t)list.section,
        .st_value = list.offset,
        .st_size = manifest->export_count * sizeof(uint64_t),
    };
    struct buffer *bank = cubin_draft_edit(draft, list.section, error);
    bool listed = bank &&
                  buffer_append(bank, NULL, list.offset + symbol.st_size - bank->size, error) &&
                  cubin_draft_add_symbol(draft, EXPORTS_SYMBOL, symbol, error);

    for (size_t i = 0; listed && i < manifest->export_count; i++) {
        const struct cubin_reloc reloc = {
            .section = list.section,
            .offset = list.offset + i * sizeof(uint64_t),
            .type = CUBIN_RELOC_64,
            .symbol = draft->cubin->sections[manifest->exports[i].section].symbol,
            .addend = manifest->exports[i].offset,
        };

        listed = cubin_draft_add_reloc(draft, &reloc, error);
    }
    return listed;
}
