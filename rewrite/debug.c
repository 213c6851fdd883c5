/*
 * Each sequence of rows and each frame is brought in line with the heads that it covers. It goes on
 * describing the slots behind them, since return addresses still name those. If it covers a tail,
 * it is appended once more for that.
 */
#include "rewrite/debug.h"

#include "image/frames.h"
#include "image/lines.h"

#include <dwarf.h>

struct table {
    struct cubin_draft *draft;
    const struct cubin *cubin;
    const struct code_map *maps;
    uint32_t section;
    struct buffer *out;
    struct error *error;
};

/* Relocates the field at `position` as an old one is, but for a place `farther` bytes on. */
static bool copy_reloc(const struct table *table, const struct cubin_reloc *old, size_t position,
                       uint64_t farther)
{
    struct cubin_reloc reloc = *old;
    uint8_t *field = table->out->data + position;

    reloc.offset = position;
    reloc.addend = (int64_t)((uint64_t)old->addend + farther);
    /* The compiler repeats an addend in the field, and cuobjdump reads it there. */
    if (farther)
        store_u64(field, load_u64(field) + farther);
    return cubin_draft_append_reloc(table->draft, &reloc, table->error);
}

static bool append_advance(const struct table *table, uint32_t distance)
{
    uint8_t bytes[6] = {DW_LNS_advance_pc};
    size_t size = 1;

    for (; distance; distance >>= 7)
        bytes[size++] = (uint8_t)(distance < 0x80 ? distance : distance | 0x80);
    return size == 1 || buffer_append(table->out, bytes, size, table->error);
}

/* nvdisasm ignores a sequence that opens elsewhere than at a symbol, so it opens as the old one. */
static bool append_sequence(const struct table *table, const struct line_sequence *sequence,
                            enum code_layer layer)
{
    const struct code_map *map = &table->maps[sequence->start.section];
    uint32_t address = (uint32_t)sequence->start.offset;
    struct line_step step = {0};

    if (!buffer_append(table->out, sequence->program.data, LINES_OPENING_BYTES, table->error))
        return false;
    while (lines_next_step(sequence, &step)) {
        uint32_t next =
            step.adds_row
                ? (uint32_t)code_map_boundary(map, layer, sequence->start.offset + step.distance)
                : address;

        if (!append_advance(table, next - address) ||
            !buffer_append(table->out, &step.opcode, 1, table->error) ||
            !buffer_append(table->out, step.operands.data, step.operands.size, table->error))
            return false;
        address = next;
    }
    return true;
}

static bool append_old(const struct table *table, size_t start, size_t end)
{
    return buffer_append(table->out, table->cubin->sections[table->section].data.data + start,
                         end - start, table->error);
}

/* Without a head nothing moves, so .debug_info still finds its units. Gives the last one's place.
 */
static bool rewrite_lines(const struct table *table, size_t *unit)
{
    struct line_sequence sequence = {0};
    size_t copied = 0;

    table->out->size = 0;
    while (lines_next_sequence(table->cubin, table->section, &sequence)) {
        if (sequence.unit >= copied)
            *unit = table->out->size + sequence.unit - copied;
        if (!append_old(table, copied, sequence.position) ||
            (sequence.start.reloc &&
             !cubin_draft_move_reloc(table->draft, sequence.start.reloc,
                                     table->out->size + LINES_ADDRESS_AT, table->error)))
            return false;
        copied = sequence.position + sequence.program.size;
        if (code_map_moves(&table->maps[sequence.start.section], CODE_HEADS, sequence.start.offset,
                           sequence.end)
                ? !append_sequence(table, &sequence, CODE_HEADS)
                : !append_old(table, sequence.position, copied))
            return false;
        store_u32(table->out->data + *unit,
                  (uint32_t)(table->out->size - *unit - LINES_LENGTH_BYTES));
    }
    return append_old(table, copied, table->cubin->sections[table->section].data.size);
}

/*
 * A sequence names files by its unit's header. It joins the last unit if that is its own, where
 * .debug_info finds it too. Any other starts a new one with the same header.
 */
static bool follow_lines(const struct table *table)
{
    struct line_sequence sequence = {0};
    const uint8_t *open_header = NULL;
    size_t open_unit = 0;

    if (!rewrite_lines(table, &open_unit))
        return false;
    while (lines_next_sequence(table->cubin, table->section, &sequence)) {
        if (!code_map_moves(&table->maps[sequence.start.section], CODE_TAILS, sequence.start.offset,
                            sequence.end))
            continue;
        if (sequence.header.data != open_header) {
            bool is_last = !open_header &&
                           sequence.unit_end == table->cubin->sections[table->section].data.size;

            open_header = sequence.header.data;
            open_unit = is_last ? open_unit : table->out->size;
            if (!is_last && (!buffer_append(table->out, NULL, LINES_LENGTH_BYTES, table->error) ||
                             !buffer_append(table->out, sequence.header.data, sequence.header.size,
                                            table->error)))
                return false;
        }

        size_t field = table->out->size + LINES_ADDRESS_AT;

        if (!append_sequence(table, &sequence, CODE_TAILS) ||
            !copy_reloc(table, sequence.start.reloc, field, 0))
            return false;
        store_u32(table->out->data + open_unit,
                  (uint32_t)(table->out->size - open_unit - LINES_LENGTH_BYTES));
    }
    return true;
}

/* Gives the entry at `position`, whose code begins at `start`, the layer's size and advances. */
static void measure_frame(const struct table *table, const struct frame *frame,
                          enum code_layer layer, size_t position, uint64_t start)
{
    const struct code_map *map = &table->maps[frame->start.section];
    struct frame_advance advance = {0};

    store_u64(table->out->data + position + frame->start_at + FRAME_SIZE_AT,
              code_map_boundary(map, layer, frame->end) - start);
    for (uint64_t address = start; frames_next_advance(frame, &advance);) {
        uint64_t next = code_map_boundary(map, layer, frame->start.offset + advance.distance);

        store_u32(table->out->data + position + advance.at,
                  (uint32_t)(next - address) / frame->step_bytes);
        address = next;
    }
}

static bool append_frame(const struct table *table, const struct frame *frame)
{
    const struct cubin_section *old = &table->cubin->sections[table->section];
    uint64_t start =
        code_map_boundary(&table->maps[frame->start.section], CODE_TAILS, frame->start.offset);
    size_t position = table->out->size;

    if (!buffer_append(table->out, frame->entry.data, frame->entry.size, table->error))
        return false;
    store_u64(table->out->data + position + frame->start_at - FRAME_POINTER_BEFORE, position);
    measure_frame(table, frame, CODE_TAILS, position, start);
    for (const struct cubin_reloc *reloc =
             cubin_reloc_within(old, frame->position, frame->entry.size);
         reloc < old->relocs + old->reloc_count &&
         reloc->offset < frame->position + frame->entry.size;
         reloc++) {
        if (!copy_reloc(table, reloc, position + reloc->offset - frame->position,
                        reloc == frame->start.reloc ? start - frame->start.offset : 0))
            return false;
    }
    return true;
}

static bool follow_frames(const struct table *table)
{
    struct frame frame = {0};

    while (frames_next(table->cubin, table->section, &frame)) {
        const struct code_map *map = &table->maps[frame.start.section];

        if (code_map_moves(map, CODE_HEADS, frame.start.offset, frame.end))
            measure_frame(table, &frame, CODE_HEADS, frame.position, frame.start.offset);
        if (code_map_moves(map, CODE_TAILS, frame.start.offset, frame.end) &&
            !append_frame(table, &frame))
            return false;
    }
    return true;
}

bool rewrite_debug_data(struct cubin_draft *draft, const struct code_map *maps, struct error *error)
{
    for (uint32_t i = 1; i < draft->cubin->section_count; i++) {
        struct table table = {draft, draft->cubin, maps, i, NULL, error};
        bool has_lines = lines_is_table(draft->cubin, i);

        if (!has_lines && !frames_is_table(draft->cubin, i))
            continue;
        table.out = cubin_draft_edit(draft, i, error);
        if (!table.out || !(has_lines ? follow_lines(&table) : follow_frames(&table)))
            return false;
    }
    return true;
}
