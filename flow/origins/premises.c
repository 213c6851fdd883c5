#include "flow/origins/premises.h"

enum {
    MAX_COPIES = 4,
    MAX_CHAINED = 4, /* comparisons that are combined one with the next */
    ROWS = 1 << SASS_LOGIC_INPUTS,
};

static bool decode_write(const struct writes *writes, uint32_t index,
                         struct sass_instruction *instruction)
{
    const struct write *write = &writes->items[index];

    if (write->kind != WRITE_INSTRUCTION || !origin_spend(writes->context, 1))
        return false;

    uint32_t offset = tree_offset(writes->tree, write->time);

    return origin_decode(writes->context, offset, instruction) && !instruction->conditional &&
           !origin_reloc_at(writes->context, offset);
}

bool premise_logic(const struct writes *writes, uint32_t write, struct sass_logic *logic)
{
    struct sass_instruction instruction;

    return decode_write(writes, write, &instruction) &&
           sass_logic_of(writes->context->program->arch, &instruction,
                         writes->items[write].location, logic);
}

static bool is_zero(struct sass_term term)
{
    return term.kind == SASS_TERM_IMMEDIATE && term.value == 0;
}

/* `premise` is about the comparison, and becomes one about the predicate that it restores. */
static bool find_saved(struct writes *writes, const struct sass_logic *logic, uint32_t time,
                       struct premise *premise)
{
    struct sass_term kept = logic->operands[is_zero(logic->operands[0][0])][0];
    struct sass_term other = logic->operands[!is_zero(logic->operands[0][0])][0];
    struct sass_instruction saver;
    bool is_negated;

    if (logic->words != 1 || kept.kind != SASS_TERM_REGISTER ||
        (logic->of_common_bits ? other.kind != SASS_TERM_IMMEDIATE : !is_zero(other)) ||
        (logic->orders != SASS_EQUAL && logic->orders != SASS_UNEQUAL))
        return false;

    uint32_t write = write_before(writes, kept.reg, time);
    uint32_t predicate =
        decode_write(writes, write, &saver)
            ? sass_saved_predicate(writes->context->program->arch, &saver,
                                   logic->of_common_bits ? (uint32_t)other.value : UINT32_MAX,
                                   &is_negated)
            : SASS_NO_REGISTER;

    if (predicate == SASS_NO_REGISTER)
        return false;
    premise->write = write_before(writes, predicate, writes->items[write].time);
    premise->holds ^= is_negated != (logic->orders == SASS_EQUAL);
    return true;
}

static bool pass_copy(struct writes *writes, struct premise *premise)
{
    uint32_t time = writes->items[premise->write].time;
    struct sass_logic logic;

    if (!premise_logic(writes, premise->write, &logic))
        return false;
    for (size_t i = 0; i < SASS_LOGIC_INPUTS; i++) {
        struct premise copied = {.holds = premise->holds == (logic.table == sass_rows_with(i))};

        if (logic.table != sass_rows_with(i) && logic.table != UINT8_MAX - sass_rows_with(i))
            continue;
        if (logic.inputs[i] != SASS_ITS_COMPARISON)
            copied.write = write_before(writes, logic.inputs[i], time);
        else if (!find_saved(writes, &logic, time, &copied))
            return false;
        *premise = copied;
        return true;
    }
    return false;
}

static struct premise original_of(struct writes *writes, struct premise premise)
{
    for (uint32_t i = 0; i < MAX_COPIES && pass_copy(writes, &premise);)
        i++;
    return premise;
}

/* One of two writes that are being compared. */
struct side {
    struct sass_logic logic;
    uint32_t time;
};

static bool has_same_operands(struct writes *writes, const struct side *left,
                              const struct side *right)
{
    bool same = left->logic.words == right->logic.words &&
                left->logic.is_signed == right->logic.is_signed &&
                left->logic.of_common_bits == right->logic.of_common_bits;

    for (uint32_t i = 0; same && i < 2 * left->logic.words; i++) {
        struct sass_term one = left->logic.operands[i % 2][i / 2];
        struct sass_term other = right->logic.operands[i % 2][i / 2];

        same = one.kind == other.kind && one.bank == other.bank && one.value == other.value &&
               (one.kind != SASS_TERM_REGISTER || write_before(writes, one.reg, left->time) ==
                                                      write_before(writes, other.reg, right->time));
    }
    return same;
}

static enum premise_relation relate_comparisons(struct writes *writes, const struct side *left,
                                                const struct side *right)
{
    if (!has_same_operands(writes, left, right))
        return PREMISES_UNRELATED;
    return left->logic.orders == right->logic.orders                    ? PREMISES_SAME
           : left->logic.orders + right->logic.orders == SASS_ANY_ORDER ? PREMISES_OPPOSITE
                                                                        : PREMISES_UNRELATED;
}

static enum premise_relation relate(struct writes *writes, struct premise left,
                                    struct premise right, uint32_t depth);

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_CHAINED deep */
static enum premise_relation relate_inputs(struct writes *writes, const struct side *left,
                                           const struct side *right, size_t input, uint32_t depth)
{
    uint32_t one = left->logic.inputs[input];
    uint32_t other = right->logic.inputs[input];

    if (one < SASS_NO_REGISTER && other < SASS_NO_REGISTER)
        return relate(writes, (struct premise){write_before(writes, one, left->time), true},
                      (struct premise){write_before(writes, other, right->time), true}, depth + 1);
    if (one != other)
        return PREMISES_UNRELATED;
    return one == SASS_NO_REGISTER ? PREMISES_SAME : relate_comparisons(writes, left, right);
}

/* NOLINTNEXTLINE(misc-no-recursion): likewise */
static enum premise_relation relate(struct writes *writes, struct premise left,
                                    struct premise right, uint32_t depth)
{
    if (left.write != right.write) {
        left = original_of(writes, left);
        right = original_of(writes, right);
    }
    if (left.write == right.write)
        return left.holds == right.holds ? PREMISES_SAME : PREMISES_OPPOSITE;

    struct side one = {.time = writes->items[left.write].time};
    struct side other = {.time = writes->items[right.write].time};
    uint32_t flipped = 0; /* the inputs that are opposite, as bits of a row's number */
    uint32_t agreements = 0;

    if (depth == MAX_CHAINED || !premise_logic(writes, left.write, &one.logic) ||
        !premise_logic(writes, right.write, &other.logic))
        return PREMISES_UNRELATED;
    for (size_t i = 0; i < SASS_LOGIC_INPUTS; i++) {
        enum premise_relation inputs = relate_inputs(writes, &one, &other, i, depth);

        if (inputs == PREMISES_UNRELATED)
            return PREMISES_UNRELATED;
        flipped = flipped << 1 | (inputs == PREMISES_OPPOSITE);
    }
    for (uint32_t row = 0; row < ROWS; row++)
        agreements += ((one.logic.table >> row & 1) == left.holds) ==
                      ((other.logic.table >> (row ^ flipped) & 1) == right.holds);
    return agreements == ROWS ? PREMISES_SAME
           : agreements == 0  ? PREMISES_OPPOSITE
                              : PREMISES_UNRELATED;
}

enum premise_relation premise_relate(struct writes *writes, struct premise left,
                                     struct premise right)
{
    return left.write == FLOW_NONE || right.write == FLOW_NONE ? PREMISES_UNRELATED
                                                               : relate(writes, left, right, 0);
}
