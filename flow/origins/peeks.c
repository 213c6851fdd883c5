#include "flow/origins/peeks.h"

enum {
    A_XOR_B = 0x3c,
};

struct exclusive_or {
    uint32_t regs[2];
    uint32_t operands[2]; /* their writes */
    uint32_t condition;
    uint32_t predicate; /* its write, if there is a condition */
};

static struct sass_meaning meaning_of_write(const struct writes *writes, uint32_t index,
                                            uint32_t *condition)
{
    const struct origin_context *context = writes->context;
    const struct write *write = &writes->items[index];
    struct sass_instruction instruction;

    *condition = SASS_PT;
    if (write->kind != WRITE_INSTRUCTION)
        return (struct sass_meaning){.making = SASS_COMPUTED};

    uint32_t offset = tree_offset(writes->tree, write->time);

    if (!origin_decode(context, offset, &instruction) || origin_reloc_at(context, offset) ||
        (instruction.conditional && write->location >= SASS_UR0))
        return (struct sass_meaning){.making = SASS_COMPUTED};
    *condition = sass_get(instruction.bits, SASS_CONDITION);
    return sass_fuller_meaning_of(context->program->arch, &instruction, write->location);
}

bool peek_number(struct writes *writes, uint32_t reg, uint32_t time, uint32_t *number)
{
    uint32_t condition;
    struct sass_meaning meaning =
        meaning_of_write(writes, write_before(writes, reg, time), &condition);

    *number = (uint32_t)meaning.terms[0].value * meaning.terms[0].factor;
    return condition == SASS_PT && meaning.making == SASS_SUM && meaning.term_count == 1 &&
           !meaning.has_rest && meaning.terms[0].kind == SASS_TERM_IMMEDIATE;
}

void peek_factor(struct writes *writes, uint32_t time, struct sass_meaning *meaning)
{
    struct sass_term *terms = meaning->terms;
    uint32_t factor;

    for (size_t i = 0; meaning->making == SASS_PRODUCT && i < 2; i++) {
        if (terms[i].kind != SASS_TERM_REGISTER ||
            !peek_number(writes, terms[i].reg, time, &factor))
            continue;
        terms[0] = terms[1 - i];
        terms[0].factor = factor;
        terms[1] = terms[2];
        meaning->term_count = 2;
        meaning->making = SASS_SUM;
    }
}

static bool is_exclusive_or(struct writes *writes, uint32_t index, struct exclusive_or *found)
{
    struct sass_meaning meaning = meaning_of_write(writes, index, &found->condition);
    uint32_t time = writes->items[index].time;

    if (meaning.making != SASS_LOGIC || meaning.detail != A_XOR_B)
        return false;
    for (size_t i = 0; i < 2; i++) {
        if (meaning.terms[i].kind != SASS_TERM_REGISTER)
            return false;
        found->regs[i] = meaning.terms[i].reg;
        found->operands[i] = write_before(writes, found->regs[i], time);
    }
    found->predicate = found->condition == SASS_PT
                           ? FLOW_NONE
                           : write_before(writes, SASS_P0 + (found->condition & SASS_PT), time);
    return true;
}

bool peek_swap(struct writes *writes, uint32_t reg, uint32_t time, struct peeked *restored)
{
    struct exclusive_or outer;
    struct exclusive_or inner;

    if (!is_exclusive_or(writes, write_before(writes, reg, time + 1), &outer))
        return false;
    for (size_t i = 0; i < 2; i++) {
        uint32_t shared = outer.operands[1 - i];

        if (is_exclusive_or(writes, outer.operands[i], &inner) &&
            inner.condition == outer.condition && inner.predicate == outer.predicate &&
            (inner.operands[0] == shared || inner.operands[1] == shared)) {
            *restored = (struct peeked){inner.regs[inner.operands[0] == shared],
                                        writes->items[outer.operands[i]].time};
            return true;
        }
    }
    return false;
}
