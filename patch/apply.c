/*
 * Carries out a plan. Code holds offsets that no relocation names, so all of it stays where it is:
 * a site's one instruction becomes a branch to a check at the end of its section.
 */
#include "patch/cfi/check.h"
#include "patch/patch.h"
#include "rewrite/rewrite.h"

/* Some sites of one section. */
struct span {
    const struct manifest *manifest;
    size_t first;
    size_t end;
    uint32_t section;
};

/* Instruction fetch runs ahead, so code ends as the compiler ends it: a loop, then padding. */
static void emit_padding(struct assembler *out)
{
    uint32_t self = new_label(out);

    emit_label(out, self);
    emit_branch(out, SASS_PT, self);

    uint64_t end = align_up(assembler_offset(out) + SASS_CODE_ALIGNMENT, SASS_CODE_ALIGNMENT);

    while (assembler_offset(out) < end && !out->failed)
        emit(out, op_plain(OP_NOP));
}

/*
 * Returns how many instructions moved. The parts that run every time lie together, or else a kernel
 * with many sites would outgrow the instruction cache.
 */
static size_t emit_checks(struct assembler *out, const struct span *span, struct check *checks,
                          struct rewrite_move *moves)
{
    size_t count = 0;

    for (size_t i = span->first; i < span->end; i++) {
        const struct manifest_site *site = &span->manifest->sites[i];

        if (site->rewrite.form == FORM_NONE)
            continue;
        sass_store(out->code->data + site->offset,
                   sass_transfer_divert(out->arch, sass_load(site->window), site->offset,
                                        assembler_offset(out)));
        checks[count] = check_start(out, site, (uint32_t)i);
        moves[count] = (struct rewrite_move){site->offset, emit_usual_part(&checks[count])};
        count++;
    }
    for (size_t i = 0; i < count; i++)
        emit_rare_part(&checks[i]);
    emit_padding(out);
    return count;
}

static uint32_t reloc_type(const struct sass_arch *arch, enum address_part part)
{
    if (part == ADDRESS_WHOLE)
        return arch->split_targets ? CUBIN_RELOC_CALL_SM90 : CUBIN_RELOC_CALL_SM75;
    return part == ADDRESS_HIGH ? CUBIN_RELOC_HIGH_32 : CUBIN_RELOC_LOW_32;
}

static bool add_addresses(struct rewrite *rewrite, uint32_t section, const struct assembler *out,
                          struct error *error)
{
    for (size_t i = 0; i < out->address_count; i++) {
        const struct assembler_address *address = &out->addresses[i];
        bool in_driver = address->section == 0;
        struct cubin_reloc reloc = {
            .section = section,
            .offset = address->at,
            .type = reloc_type(out->arch, address->part),
            .symbol =
                in_driver ? address->offset : rewrite->cubin.sections[address->section].symbol,
            .addend = in_driver ? 0 : address->offset,
        };

        if (!cubin_draft_add_reloc(&rewrite->draft, &reloc, error))
            return false;
    }
    return true;
}

static bool rewrite_section(struct rewrite *rewrite, const struct span *span, uint32_t registers,
                            struct error *error)
{
    struct rewrite_move *moves = array_new(span->end - span->first, sizeof(*moves), error);
    struct check *checks = array_new(span->end - span->first, sizeof(*checks), error);
    struct buffer *code =
        moves && checks ? cubin_draft_edit(&rewrite->draft, span->section, error) : NULL;
    struct assembler out;

    assembler_start(&out, sass_arch_find(rewrite->cubin.sm), code, error);

    size_t count = code ? emit_checks(&out, span, checks, moves) : 0;
    bool rewritten =
        code && assembler_finish(&out) &&
        cubin_draft_resize_symbol(&rewrite->draft, rewrite->cubin.sections[span->section].symbol,
                                  code->size, error) &&
        rewrite_follow_moves(rewrite, span->section, moves, count, error) &&
        rewrite_raise_registers(rewrite, span->section, registers, error) &&
        add_addresses(rewrite, span->section, &out, error);

    assembler_free(&out);
    free(checks);
    free(moves);
    return rewritten;
}

static bool rewrite_all(struct rewrite *rewrite, const struct manifest *manifest,
                        struct error *error)
{
    for (struct span span = {.manifest = manifest}; span.end < manifest->site_count;) {
        uint32_t registers = 0;

        span.first = span.end;
        span.section = manifest->sites[span.first].section;
        for (; span.end < manifest->site_count && manifest->sites[span.end].section == span.section;
             span.end++) {
            const struct manifest_site *site = &manifest->sites[span.end];
            uint32_t needed = manifest_registers_needed(site) + SASS_HIDDEN_REGISTERS;

            if (site->rewrite.form != FORM_NONE && needed > registers)
                registers = needed;
        }
        if (registers && !rewrite_section(rewrite, &span, registers, error))
            return false;
    }
    for (size_t i = 0; i < manifest->kernel_count; i++) {
        if (!rewrite_kernel(rewrite, &manifest->kernels[i], error))
            return false;
    }
    return true;
}

bool patch_apply(struct bytes cubin, const struct manifest *manifest, struct buffer *patched,
                 struct error *error)
{
    struct rewrite rewrite = {0};
    bool changes = false;

    for (size_t i = 0; i < manifest->site_count; i++)
        changes |= manifest->sites[i].rewrite.form != FORM_NONE;
    if (!changes)
        return true;
    if (!cubin_open(cubin, &rewrite.cubin, error))
        return false;
    rewrite.metas = cubin_meta_read(&rewrite.cubin, error);

    bool applied = rewrite.metas && cubin_draft_start(&rewrite.draft, &rewrite.cubin, error) &&
                   rewrite_all(&rewrite, manifest, error) &&
                   cubin_draft_write(&rewrite.draft, patched, error);

    if (!applied)
        buffer_free(patched);
    cubin_draft_free(&rewrite.draft);
    free(rewrite.metas);
    cubin_close(&rewrite.cubin);
    return applied;
}
