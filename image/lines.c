#include "image/lines.h"

#include <dwarf.h>
#include <string.h>

/* Places in a header of DWARF 2 or 3, after the unit's length. */
enum {
    VERSION = 0,
    REST_BYTES = 2,
    ADDRESS_UNIT = 6,
    LINE_RANGE = 9,
    OPCODE_BASE = 10, /* followed by each standard opcode's count of operands */
};

static bool read_unit(struct bytes table, struct line_sequence *sequence)
{
    struct bytes unit;
    struct bytes header;

    if (!bytes_slice(table, sequence->unit_end, LINES_LENGTH_BYTES, &unit) ||
        !bytes_slice(table, sequence->unit_end + LINES_LENGTH_BYTES, load_u32(unit.data), &unit) ||
        unit.size <= OPCODE_BASE ||
        !bytes_slice(unit, 0, ADDRESS_UNIT + (uint64_t)load_u32(unit.data + REST_BYTES), &header))
        return false;

    uint16_t version = load_u16(unit.data + VERSION);

    if (version < 2 || version > 3 || unit.data[ADDRESS_UNIT] != 1 || !unit.data[LINE_RANGE] ||
        unit.data[OPCODE_BASE] <= DW_LNS_fixed_advance_pc ||
        header.size < (size_t)OPCODE_BASE + unit.data[OPCODE_BASE])
        return false;
    *sequence = (struct line_sequence){
        .unit = sequence->unit_end,
        .unit_end = sequence->unit_end + LINES_LENGTH_BYTES + unit.size,
        .header = header,
        .position = sequence->unit_end + LINES_LENGTH_BYTES + header.size,
    };
    return true;
}

/* Takes in the instructions that do nothing but advance the address. */
static bool read_advances(const struct line_sequence *sequence, struct line_step *step)
{
    const uint8_t *header = sequence->header.data;
    struct bytes program = sequence->program;

    while (step->next < program.size) {
        uint64_t advance = (uint64_t)(UINT8_MAX - header[OPCODE_BASE]) / header[LINE_RANGE];

        step->opcode = program.data[step->next++];
        if (step->opcode == DW_LNS_advance_pc) {
            if (!debug_read_number(program, &step->next, &advance))
                return false;
        } else if (step->opcode == DW_LNS_fixed_advance_pc) {
            if (program.size - step->next < sizeof(uint16_t))
                return false;
            advance = load_u16(program.data + step->next);
            step->next += sizeof(uint16_t);
        } else if (step->opcode != DW_LNS_const_add_pc) {
            return true;
        }
        step->distance += advance;
    }
    return false;
}

static bool read_operands(const struct line_sequence *sequence, struct line_step *step)
{
    const uint8_t *header = sequence->header.data;
    struct bytes block;
    uint64_t ignored;

    step->adds_row = step->opcode == DW_LNS_copy || step->opcode >= header[OPCODE_BASE];
    if (step->opcode >= header[OPCODE_BASE]) {
        uint8_t advance = (uint8_t)((step->opcode - header[OPCODE_BASE]) / header[LINE_RANGE]);

        step->distance += advance;
        step->opcode = (uint8_t)(step->opcode - advance * header[LINE_RANGE]);
        return true;
    }
    if (step->opcode == 0) {
        if (!debug_read_block(sequence->program, &step->next, &block) || block.size == 0)
            return false;
        step->adds_row = block.data[0] == DW_LNE_end_sequence;
        /* Neither would mean the same in a second sequence. */
        return block.data[0] != DW_LNE_set_address && block.data[0] != DW_LNE_define_file;
    }
    for (size_t i = 0; i < header[OPCODE_BASE + step->opcode]; i++) {
        if (!debug_read_number(sequence->program, &step->next, &ignored))
            return false;
    }
    return true;
}

bool lines_next_step(const struct line_sequence *sequence, struct line_step *step)
{
    step->next = step->next ? step->next : LINES_OPENING_BYTES;
    if (!read_advances(sequence, step))
        return false;

    size_t first = step->next;

    return read_operands(sequence, step) &&
           bytes_slice(sequence->program, first, step->next - first, &step->operands);
}

bool lines_next_sequence(const struct cubin *cubin, uint32_t section,
                         struct line_sequence *sequence)
{
    static const uint8_t opening[LINES_ADDRESS_AT] = {0, 9, DW_LNE_set_address};
    struct bytes table = cubin->sections[section].data;
    struct line_step step = {0};

    sequence->position += sequence->program.size;
    sequence->program.size = 0;
    while (sequence->position == sequence->unit_end) {
        if (!read_unit(table, sequence))
            return false;
    }
    sequence->program =
        (struct bytes){table.data + sequence->position, sequence->unit_end - sequence->position};
    if (sequence->program.size < LINES_OPENING_BYTES ||
        memcmp(sequence->program.data, opening, sizeof(opening)) != 0)
        return false;
    while (step.opcode != 0 || !step.adds_row) {
        if (!lines_next_step(sequence, &step))
            return false;
    }
    sequence->program.size = step.next;
    sequence->start = debug_address_at(cubin, section, sequence->position + LINES_ADDRESS_AT);
    sequence->end = sequence->start.offset + step.distance;
    return true;
}

bool lines_is_table(const struct cubin *cubin, uint32_t section)
{
    const struct cubin_section *table = &cubin->sections[section];
    struct line_sequence sequence = {0};

    if ((strcmp(table->name, ".debug_line") != 0 &&
         strcmp(table->name, ".nv_debug_line_sass") != 0) ||
        !debug_can_grow(table))
        return false;
    while (lines_next_sequence(cubin, section, &sequence))
        continue;
    return sequence.position == table->data.size;
}
