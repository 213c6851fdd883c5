/* What each op does to a path's values, and which memory it may touch. */
#include "verify/machine/machine.h"

#include "abi/private_param.h"

term machine_register(struct machine *machine, const struct machine_state *state, uint32_t reg)
{
    if (reg == SASS_RZ)
        return term_constant(&machine->terms, 0);
    return state->registers[reg] ? state->registers[reg]
                                 : term_leaf(&machine->terms, TERM_REGISTER, reg);
}

term machine_predicate(struct machine *machine, const struct machine_state *state,
                       uint32_t predicate)
{
    uint32_t which = predicate & SASS_PT;
    term value = state->predicates[which];

    if (which == SASS_PT)
        value = term_constant(&machine->terms, true);
    else if (value == NO_TERM)
        value = term_leaf(&machine->terms, TERM_PREDICATE, which);
    return predicate & SASS_NOT ? term_not(&machine->terms, value) : value;
}

term machine_known(const struct machine *machine, const struct machine_state *state, term value)
{
    return facts_value(&machine->facts, state->facts, value);
}

static term bank_word(struct machine *machine, uint32_t slot)
{
    uint32_t field = slot - machine->listing->private_slot;

    return term_make(&machine->terms, TERM_BANK, slot,
                     field < offsetof(struct private_param, record));
}

term machine_private_word(struct machine *machine, size_t field)
{
    return bank_word(machine, machine->listing->private_slot + (uint32_t)field);
}

static term record_address(struct machine *machine, size_t half)
{
    return machine_private_word(machine, offsetof(struct private_param, record) + 4 * half);
}

term machine_record_is_absent(struct machine *machine)
{
    term either =
        term_make(&machine->terms, TERM_OR, record_address(machine, 0), record_address(machine, 1));

    return term_by(&machine->terms, TERM_EQUAL, either, 0);
}

term machine_record_is_empty(struct machine *machine)
{
    return term_by(&machine->terms, TERM_EQUAL, term_leaf(&machine->terms, TERM_RECORD_WORD, 0), 0);
}

static term immediate(struct machine *machine, const struct listing_line *line)
{
    if (!line->relocated)
        return term_constant(&machine->terms, line->op.value);
    return term_make(&machine->terms, line->high ? TERM_ADDRESS_HIGH : TERM_ADDRESS_LOW,
                     line->address.section, line->address.offset);
}

/* The op's last operand: a register, a uniform register or an immediate. */
static term last_operand(struct machine *machine, const struct machine_state *state,
                         const struct listing_line *line)
{
    const struct sass_op *op = &line->op;

    if (op->kind == OP_MOVE_UNIFORM || op->kind == OP_COMPARE_UNIFORM)
        return term_leaf(&machine->terms, TERM_UNIFORM, op->value);
    return sass_op_has(op, ROLE_B) ? machine_register(machine, state, op->b)
                                   : immediate(machine, line);
}

static const char *set_predicate(struct machine *machine, struct machine_state *state,
                                 const struct sass_op *op, term result, bool with_or)
{
    term other = machine_predicate(machine, state, op->predicate_src);

    if (!(machine->listing->writable_predicates >> op->predicate_dst & 1))
        return "it writes a predicate other than the manifest's";
    state->predicates[op->predicate_dst] =
        with_or ? term_either(&machine->terms, result, other)
                : term_make(&machine->terms, TERM_BOTH, result, other);
    return NULL;
}

static const char *compare(struct machine *machine, struct machine_state *state,
                           const struct listing_line *line)
{
    const struct sass_op *op = &line->op;
    struct terms *terms = &machine->terms;
    bool ordered = op->comparison == COMPARE_LESS || op->comparison == COMPARE_AT_LEAST;
    bool negated = op->comparison == COMPARE_AT_LEAST || op->comparison == COMPARE_NOT_EQUAL;
    term result =
        term_make(terms, ordered ? TERM_LESS : TERM_EQUAL, machine_register(machine, state, op->a),
                  last_operand(machine, state, line));

    if (!ordered && !negated && op->comparison != COMPARE_EQUAL)
        return "a comparison that no check may have";
    return set_predicate(machine, state, op, negated ? term_not(terms, result) : result,
                         op->combination == COMBINE_OR);
}

static const char *test_pair(struct machine *machine, struct machine_state *state,
                             const struct sass_op *op)
{
    struct terms *terms = &machine->terms;
    term low = machine_register(machine, state, op->a);
    term low_is_right =
        op->kind == OP_DIFFERS
            ? term_by(terms, TERM_EQUAL, low, op->value)
            : term_by(terms, TERM_EQUAL, term_by(terms, TERM_AND, low, op->value), 0);
    term high_is_zero = term_by(terms, TERM_EQUAL, machine_register(machine, state, op->c), 0);

    return set_predicate(machine, state, op,
                         term_not(terms, term_make(terms, TERM_BOTH, low_is_right, high_is_zero)),
                         true);
}

static term pack_predicates(struct machine *machine, const struct machine_state *state)
{
    term packed = term_constant(&machine->terms, 0);

    for (uint32_t i = SASS_PT; i-- > 0;)
        packed =
            term_make(&machine->terms, TERM_PACKED, machine_predicate(machine, state, i), packed);
    return packed;
}

static const char *unpack_predicates(struct machine *machine, struct machine_state *state,
                                     term packed)
{
    for (uint32_t i = 0; i < SASS_PT; i++) {
        struct term_node node = term_node(&machine->terms, packed);

        if (node.kind != TERM_PACKED)
            return "it restores predicates that it did not save";
        state->predicates[i] = node.a;
        packed = node.b;
    }
    return NULL;
}

static const char *access_stack(struct machine *machine, struct machine_state *state,
                                const struct sass_op *op)
{
    term frame =
        term_by(&machine->terms, TERM_ADD, term_leaf(&machine->terms, TERM_REGISTER, SASS_SP),
                0U - CHECK_STACK_BYTES);

    if (!machine->listing->has_frame || op->a != SASS_SP ||
        machine_register(machine, state, SASS_SP) != frame || op->value >= CHECK_STACK_BYTES ||
        op->value % 4)
        return "it touches local memory that is not the check's";

    term *slot = &state->stack[op->value / 4];

    if (op->kind == OP_LOAD_LOCAL) {
        state->registers[op->dst] = *slot;
        return *slot ? NULL : "it loads from the stack what it did not store";
    }
    *slot = machine_register(machine, state, op->b);
    /* Local memory can be read and written by a bug, so the key and the path stay out of it. */
    if (term_node(&machine->terms, *slot).secret)
        return "it stores a value that depends on the key";
    return sass_set_has(&machine->listing->never_stored, op->b) ? "it stores the call path" : NULL;
}

static const char *access_record(struct machine *machine, struct machine_state *state,
                                 const struct sass_op *op)
{
    if (op->a % 2 || machine_register(machine, state, op->a) != record_address(machine, 0) ||
        machine_register(machine, state, op->a + 1) != record_address(machine, 1) ||
        !facts_prove(&machine->facts, state->facts, machine_record_is_absent(machine), false))
        return "it touches global memory that may not be the violation record";
    if (op->kind == OP_LOAD_SYSTEM) {
        if (state->record_stage != RECORD_UNTOUCHED ||
            op->value != offsetof(struct violation_record, site_thread))
            return "it reads the violation record for another purpose than to see if it is empty";
        state->registers[op->dst] = term_leaf(&machine->terms, TERM_RECORD_WORD, 0);
        state->record_stage = RECORD_READ;
        return NULL;
    }
    if (state->record_stage != RECORD_READ || op->b % ARRAY_LENGTH(state->record) ||
        !facts_prove(&machine->facts, state->facts, machine_record_is_empty(machine), true))
        return "it may overwrite an earlier violation's record";
    for (uint32_t i = 0; i < ARRAY_LENGTH(state->record); i++)
        state->record[i] = machine_register(machine, state, op->b + i);
    state->record_stage = RECORD_STORED;
    return NULL;
}

/* The value that an op puts in its destination, or NO_TERM if it is not that kind of op. */
static term compute(struct machine *machine, const struct machine_state *state,
                    const struct listing_line *line)
{
    const struct sass_op *op = &line->op;
    struct terms *terms = &machine->terms;
    term a = machine_register(machine, state, op->a);
    term c = machine_register(machine, state, op->c);
    term last = last_operand(machine, state, line);

    switch (op->kind) {
    case OP_MOVE:
    case OP_MOVE_IMMEDIATE:
    case OP_MOVE_UNIFORM:
        return last;
    case OP_ADD:
        return term_make(terms, TERM_ADD, a, last);
    case OP_XOR:
        return term_make(terms, TERM_XOR, a, last);
    case OP_OR:
        return term_make(terms, TERM_OR, a, last);
    case OP_AND_IMMEDIATE:
        return term_make(terms, TERM_AND, a, last);
    case OP_MULTIPLY_ADD:
        return term_make(terms, TERM_ADD, term_make(terms, TERM_MULTIPLY, a, last), c);
    case OP_APPEND:
    case OP_APPEND_IMMEDIATE:
        return term_make(terms, TERM_ADD, term_by(terms, TERM_SHIFT_LEFT, a, op->shift), last);
    case OP_SHIFT_RIGHT:
        return term_make(terms, TERM_SHIFT_RIGHT, c, last);
    case OP_FUNNEL_LEFT:
        return a == c ? term_make(terms, TERM_ROTATE_LEFT, a, last) : NO_TERM;
    case OP_SAVE_PREDICATES:
        return pack_predicates(machine, state);
    case OP_READ_SPECIAL:
        return term_leaf(terms, TERM_SPECIAL, op->value);
    case OP_LOAD_BANK:
        return machine->listing->private_slot == MANIFEST_NONE || op->value % 4
                   ? NO_TERM
                   : bank_word(machine, op->value);
    default:
        return NO_TERM;
    }
}

const char *machine_execute(struct machine *machine, struct machine_state *state,
                            const struct listing_line *line)
{
    const struct sass_op *op = &line->op;

    switch (op->kind) {
    case OP_NOP:
        return NULL;
    case OP_COMPARE:
    case OP_COMPARE_IMMEDIATE:
    case OP_COMPARE_UNIFORM:
        return compare(machine, state, line);
    case OP_DIFFERS:
    case OP_OVERLAPS:
        return test_pair(machine, state, op);
    case OP_RESTORE_PREDICATES:
        return unpack_predicates(machine, state, machine_register(machine, state, op->a));
    case OP_LOAD_LOCAL:
    case OP_STORE_LOCAL:
        return access_stack(machine, state, op);
    case OP_LOAD_SYSTEM:
        if (!machine->may_read || !machine->may_read(machine, state, op))
            return access_record(machine, state, op);
        state->registers[op->dst] = term_by(&machine->terms, TERM_LOADED,
                                            machine_register(machine, state, op->a), op->value);
        return NULL;
    case OP_STORE_SYSTEM:
        return access_record(machine, state, op);
    case OP_FENCE:
    case OP_ERROR_BARRIER:
        if (state->record_stage != (op->kind == OP_FENCE ? RECORD_STORED : RECORD_FENCED))
            return "a fence that does not follow the violation record's store";
        state->record_stage++;
        return NULL;
    default:
        state->registers[op->dst] = compute(machine, state, line);
        return state->registers[op->dst] ? NULL : "an operation that no check may have";
    }
}
