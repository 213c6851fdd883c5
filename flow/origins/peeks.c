#include "flow/origins/peeks.h"

enum {
    A_XOR_B = 0x3c,
};

static struct sass_meaning meaning_of_write(const struct writes *writes, uint32_t index)
{
    const struct origin_context *context = writes->context;
    const struct write *write = &writes->items[index];
    struct sass_instruction instruction;

    if (write->kind != WRITE_INSTRUCTION)
        return (struct sass_meaning){.making = SASS_COMPUTED};

    uint32_t offset = tree_offset(writes->tree, write->time);

    if (!origin_decode(context, offset, &instruction) || instruction.conditional ||
        origin_reloc_at(context, offset))
        return (struct sass_meaning){.making = SASS_COMPUTED};
    return sass_fuller_meaning_of(context->program->arch, &instruction, write->location);
}

bool peek_number(struct writes *writes, uint32_t reg, uint32_t time, uint32_t *number)
{
    struct sass_meaning meaning = meaning_of_write(writes, write_before(writes, reg, time));

    *number = (uint32_t)meaning.terms[0].value * meaning.terms[0].factor;
    return meaning.making == SASS_SUM && meaning.term_count == 1 && !meaning.has_rest &&
           meaning.terms[0].kind == SASS_TERM_IMMEDIATE;
}

static bool is_exclusive_or(struct writes *writes, uint32_t index, uint32_t operands[2])
{
    struct sass_meaning meaning = meaning_of_write(writes, index);

    if (meaning.making != SASS_LOGIC || meaning.detail != A_XOR_B)
        return false;
    for (size_t i = 0; i < 2; i++) {
        if (meaning.terms[i].kind != SASS_TERM_REGISTER)
            return false;
        operands[i] = write_before(writes, meaning.terms[i].reg, writes->items[index].time);
    }
    return true;
}

uint32_t peek_swap(struct writes *writes, uint32_t reg, uint32_t time)
{
    uint32_t outer[2];
    uint32_t inner[2];

    if (!is_exclusive_or(writes, write_before(writes, reg, time + 1), outer))
        return FLOW_NONE;
    for (size_t i = 0; i < 2; i++) {
        if (is_exclusive_or(writes, outer[i], inner) &&
            (inner[0] == outer[1 - i] || inner[1] == outer[1 - i]))
            return inner[inner[0] == outer[1 - i]];
    }
    return FLOW_NONE;
}
