/* Keeps what the cubin says about its code true of the patched code. */
#include "rewrite/metadata.h"

#include "image/nvinfo.h"

static bool follow_records(struct rewrite *rewrite, uint32_t section, struct error *error)
{
    uint32_t info_section = rewrite->cubin.sections[section].info_section;
    struct buffer *edited = cubin_draft_edit(&rewrite->draft, info_section, error);
    struct nvinfo_record record;
    size_t cursor = 0;

    while (edited && nvinfo_next(rewrite->cubin.sections[info_section].data, &cursor, &record)) {
        for (size_t at = nvinfo_first_site(&record); at < record.payload.size;
             at = nvinfo_next_site(&record, at))
            store_u32(edited->data + record.position + at,
                      (uint32_t)code_map_byte(&rewrite->maps[section],
                                              load_u32(record.payload.data + at)));
    }
    return edited != NULL;
}

bool rewrite_follow_code(struct rewrite *rewrite, uint32_t section, struct error *error)
{
    const struct cubin_section *code = &rewrite->cubin.sections[section];

    for (size_t i = 0; i < code->reloc_count; i++) {
        const struct cubin_reloc *reloc = &code->relocs[i];
        uint64_t offset = code_map_byte(&rewrite->maps[section], reloc->offset);

        if (offset != reloc->offset &&
            !cubin_draft_move_reloc(&rewrite->draft, reloc, offset, error))
            return false;
    }
    return (!code->info_section || follow_records(rewrite, section, error)) &&
           cubin_draft_resize_symbol(&rewrite->draft, code->symbol,
                                     rewrite->draft.sections[section].edited.size, error);
}

bool rewrite_raise_registers(struct rewrite *rewrite, uint32_t section, uint32_t registers,
                             struct error *error)
{
    struct buffer *records = cubin_draft_edit(&rewrite->draft, rewrite->cubin.info_section, error);

    if (!records)
        return false;

    uint8_t *count = records->data + rewrite->metas[section].registers_position;
    uint32_t *info = &rewrite->draft.sections[section].header.sh_info;

    if (registers <= load_u32(count))
        return true;
    store_u32(count, registers);
    if (*info >> CUBIN_INFO_REGISTERS_SHIFT)
        *info = rewrite->cubin.sections[section].symbol | registers << CUBIN_INFO_REGISTERS_SHIFT;
    return true;
}

/* A kernel without parameters has neither of the records that give their size. */
static bool add_size_records(struct buffer *records, const struct cubin_meta *meta,
                             struct error *error)
{
    uint8_t added[] = {NVINFO_FORMAT_U16,
                       NVINFO_PARAM_BYTES,
                       0,
                       0,
                       NVINFO_FORMAT_PAYLOAD,
                       NVINFO_PARAM_BANK,
                       8,
                       0,
                       0,
                       0,
                       0,
                       0,
                       0,
                       0,
                       0,
                       0};

    store_u32(added + 8, meta->param_bank_symbol);
    store_u16(added + 12, (uint16_t)meta->param_base);
    return buffer_append(records, added, sizeof(added), error);
}

bool rewrite_add_param(struct rewrite *rewrite, uint32_t section, uint32_t offset,
                       uint32_t size_bytes, struct error *error)
{
    const struct cubin_section *code = &rewrite->cubin.sections[section];
    const struct cubin_meta *meta = &rewrite->metas[section];
    uint32_t total_bytes = offset + size_bytes;
    struct buffer *bank = cubin_draft_edit(&rewrite->draft, code->param_bank, error);
    struct buffer *records = cubin_draft_edit(&rewrite->draft, code->info_section, error);
    uint8_t param[NVINFO_PARAM_RECORD_BYTES];
    struct nvinfo_record record;
    size_t cursor = 0;

    nvinfo_encode_param(param, meta->large_params, meta->param_count, offset, size_bytes);
    if (!bank || !records || !buffer_append(bank, NULL, total_bytes - meta->param_bytes, error) ||
        !buffer_append(records, param, sizeof(param), error) ||
        (meta->param_count == 0 && !add_size_records(records, meta, error)))
        return false;
    while (nvinfo_next(buffer_bytes(records), &cursor, &record)) {
        if (record.attribute == NVINFO_PARAM_BYTES)
            store_u16(records->data + record.position - 2, (uint16_t)total_bytes);
        else if (record.attribute == NVINFO_PARAM_BANK)
            store_u16(records->data + record.position + 6, (uint16_t)total_bytes);
    }
    return true;
}

bool rewrite_add_stack(struct rewrite *rewrite, uint32_t section, uint32_t size_bytes,
                       struct error *error)
{
    const struct cubin_meta *meta = &rewrite->metas[section];
    struct buffer *records = cubin_draft_edit(&rewrite->draft, rewrite->cubin.info_section, error);

    if (records && meta->stack_position)
        store_u32(records->data + meta->stack_position, meta->stack_bytes + size_bytes);
    return records != NULL;
}
