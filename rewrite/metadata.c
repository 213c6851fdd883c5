/* Keeps what the cubin says about its code true of the patched code. */
#include "rewrite/rewrite.h"

#include "abi/private_param.h"
#include "image/nvinfo.h"
#include "sass/insn.h"

#include <string.h>

static int compare_move(const void *from, const void *move)
{
    return COMPARE(*(const uint32_t *)from, ((const struct rewrite_move *)move)->from);
}

static bool move_records(struct rewrite *rewrite, uint32_t info_section,
                         const struct rewrite_move *moves, size_t count, struct error *error)
{
    struct buffer *edited = cubin_draft_edit(&rewrite->draft, info_section, error);
    struct nvinfo_record record;
    size_t cursor = 0;

    while (edited && nvinfo_next(rewrite->cubin.sections[info_section].data, &cursor, &record)) {
        for (size_t at = nvinfo_first_site(&record); at < record.payload.size;
             at = nvinfo_next_site(&record, at)) {
            uint32_t site = load_u32(record.payload.data + at);
            const struct rewrite_move *move =
                bsearch(&site, moves, count, sizeof(*moves), compare_move);

            if (move)
                store_u32(edited->data + record.position + at, move->to);
        }
    }
    return edited != NULL;
}

bool rewrite_follow_moves(struct rewrite *rewrite, uint32_t section,
                          const struct rewrite_move *moves, size_t count, struct error *error)
{
    const struct cubin_section *code = &rewrite->cubin.sections[section];

    for (size_t i = 0; i < count; i++) {
        const struct cubin_reloc *reloc = cubin_reloc_within(code, moves[i].from, SASS_INSN_BYTES);

        if (reloc && !cubin_draft_move_reloc(&rewrite->draft, reloc,
                                             reloc->offset - moves[i].from + moves[i].to, error))
            return false;
    }
    return !code->info_section || move_records(rewrite, code->info_section, moves, count, error);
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

static bool add_param(struct rewrite *rewrite, const struct manifest_kernel *kernel,
                      struct error *error)
{
    const struct cubin_section *code = &rewrite->cubin.sections[kernel->section];
    const struct cubin_meta *meta = &rewrite->metas[kernel->section];
    uint32_t total_bytes = kernel->private_offset + private_param_bytes(kernel->identity);
    struct buffer *bank = cubin_draft_edit(&rewrite->draft, code->param_bank, error);
    struct buffer *records = cubin_draft_edit(&rewrite->draft, code->info_section, error);
    uint8_t param[NVINFO_PARAM_RECORD_BYTES];
    struct nvinfo_record record;
    size_t cursor = 0;

    nvinfo_encode_param(param, meta->large_params, kernel->param_count, kernel->private_offset,
                        private_param_bytes(kernel->identity));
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

bool rewrite_kernel(struct rewrite *rewrite, const struct manifest_kernel *kernel,
                    struct error *error)
{
    const struct cubin_meta *meta = &rewrite->metas[kernel->section];

    if (!rewrite_raise_registers(rewrite, kernel->section,
                                 kernel->registers + kernel->added_registers, error))
        return false;
    if (kernel->added_stack_bytes)
        store_u32(rewrite->draft.sections[rewrite->cubin.info_section].edited.data +
                      meta->stack_position,
                  meta->stack_bytes + kernel->added_stack_bytes);
    return kernel->private_offset == MANIFEST_NONE || add_param(rewrite, kernel, error);
}
