/* libdw finds the entries, but does not list their rules. */
#include "image/frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum {
    INSN_BYTES = 16,
    START_AT = 20, /* in an entry of 64-bit DWARF */
};

/* Each rule's operands: numbers and blocks. NVIDIA advances only by DW_CFA_advance_loc4. */
static const char *const operands[] = {
    [DW_CFA_nop] = "",
    [DW_CFA_offset_extended] = "nn",
    [DW_CFA_restore_extended] = "n",
    [DW_CFA_undefined] = "n",
    [DW_CFA_same_value] = "n",
    [DW_CFA_register] = "nn",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "nn",
    [DW_CFA_def_cfa_register] = "n",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "b",
    [DW_CFA_expression] = "nb",
    [DW_CFA_offset_extended_sf] = "nn",
    [DW_CFA_val_expression] = "nb",
};

/* Stops at the next advance, at the end, or else returns false. */
static bool skip_rules(struct bytes entry, size_t *cursor)
{
    while (*cursor < entry.size && entry.data[*cursor] != DW_CFA_advance_loc4) {
        uint8_t rule = entry.data[(*cursor)++];
        const char *kinds = rule < ARRAY_LENGTH(operands) ? operands[rule] : NULL;
        struct bytes block;
        uint64_t number;

        if (!kinds)
            return false;
        for (; *kinds; kinds++) {
            if (!(*kinds == 'b' ? debug_read_block(entry, cursor, &block)
                                : debug_read_number(entry, cursor, &number)))
                return false;
        }
    }
    return true;
}

static size_t after(const struct frame *frame, const struct frame_advance *advance)
{
    return advance->at ? advance->at + sizeof(uint32_t) : frame->start_at + FRAME_RULES_AT;
}

bool frames_next_advance(const struct frame *frame, struct frame_advance *advance)
{
    size_t cursor = after(frame, advance);

    if (!skip_rules(frame->entry, &cursor) || frame->entry.size - cursor <= sizeof(uint32_t))
        return false;
    advance->at = cursor + 1;
    advance->distance += load_u32(frame->entry.data + advance->at) * frame->step_bytes;
    return true;
}

static bool rules_are_understood(const struct frame *frame)
{
    struct frame_advance advance = {0};

    while (frames_next_advance(frame, &advance))
        continue;

    size_t cursor = after(frame, &advance);

    return skip_rules(frame->entry, &cursor) && cursor == frame->entry.size;
}

static bool read_entry(const struct cubin *cubin, uint32_t section, Dwarf_Off at, Dwarf_Off *next,
                       Dwarf_CFI_Entry *entry)
{
    struct bytes table = cubin->sections[section].data;
    /* libdw takes a mutable pointer, but only reads. */
    Elf_Data data = {.d_buf = (void *)table.data, .d_size = table.size};

    return at < table.size &&
           dwarf_next_cfi(cubin->header.e_ident, &data, false, at, next, entry) == 0;
}

/* Takes in the entry after a common one, if that is a function's. */
static bool describe(const struct cubin *cubin, uint32_t section, const Dwarf_CIE *common,
                     struct frame *frame)
{
    const struct cubin_section *table = &cubin->sections[section];
    size_t own = frame->position + frame->entry.size;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    if (!read_entry(cubin, section, own, &next, &entry) || dwarf_cfi_cie_p(&entry) ||
        !bytes_slice(table->data, frame->position, next - frame->position, &frame->entry) ||
        entry.fde.start - (table->data.data + own) != START_AT ||
        entry.fde.end - entry.fde.start < FRAME_RULES_AT ||
        cubin_reloc_within(table, own, START_AT) || *common->augmentation ||
        common->code_alignment_factor == 0 || INSN_BYTES % common->code_alignment_factor)
        return false;
    frame->step_bytes = (uint32_t)common->code_alignment_factor;
    frame->start_at = own + START_AT - frame->position;
    frame->start = debug_address_at(cubin, section, own + START_AT);
    frame->end = frame->start.offset + load_u64(entry.fde.start + FRAME_SIZE_AT);
    return rules_are_understood(frame);
}

bool frames_next(const struct cubin *cubin, uint32_t section, struct frame *frame)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;

    do {
        frame->position += frame->entry.size;
        frame->entry.size = 0;
        if (!read_entry(cubin, section, frame->position, &next, &entry) ||
            !bytes_slice(cubin->sections[section].data, frame->position, next - frame->position,
                         &frame->entry))
            return false;
    } while (!dwarf_cfi_cie_p(&entry) || !describe(cubin, section, &entry.cie, frame));
    return true;
}

bool frames_is_table(const struct cubin *cubin, uint32_t section)
{
    const struct cubin_section *table = &cubin->sections[section];
    struct frame frame = {0};

    if (strcmp(table->name, ".debug_frame") != 0 || !debug_can_grow(table))
        return false;
    while (frames_next(cubin, section, &frame))
        continue;
    return frame.position == table->data.size;
}
