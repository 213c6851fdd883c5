/* What each op does to a path's values, and which memory it may touch. */
#include "verify/machine/machine.h"

#include "abi/private_param.h"
#include "verify/machine/lane.h"

struct operands {
    struct terms *terms;
    const struct machine_state *state;
};

static term read_operand(void *context, uint32_t number)
{
    const struct operands *operands = context;
    bool is_predicate = number >= SASS_P0;

    if (number >= SASS_UR0 && !is_predicate)
        return term_leaf(operands->terms, TERM_UNIFORM, number - SASS_UR0);

    uint32_t which = is_predicate ? number - SASS_P0 : number;
    term value = (is_predicate ? operands->state->predicates : operands->state->registers)[which];

    return value ? value
                 : term_leaf(operands->terms, is_predicate ? TERM_PREDICATE : TERM_REGISTER, which);
}

#define LANE(machine, state)                                                                       \
    (&(struct lane){&(machine)->terms, read_operand, &(struct operands){&(machine)->terms, state}})

term machine_register(struct machine *machine, const struct machine_state *state, uint32_t reg)
{
    return lane_register(LANE(machine, state), reg);
}

term machine_predicate(struct machine *machine, const struct machine_state *state,
                       uint32_t predicate)
{
    return lane_predicate(LANE(machine, state), predicate, false);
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

static term last_operand(const struct lane *lane, const struct listing_line *line)
{
    if (!line->relocated)
        return lane_last_operand(lane, &line->op);
    return term_make(lane->terms, line->high ? TERM_ADDRESS_HIGH : TERM_ADDRESS_LOW,
                     line->address.section, line->address.offset);
}

static const char *compare(struct machine *machine, struct machine_state *state,
                           const struct listing_line *line)
{
    const struct lane *lane = LANE(machine, state);
    const struct sass_op *op = &line->op;
    term result = lane_decide(lane, op, last_operand(lane, line));

    if (result == NO_TERM || comparison_swaps(op->comparison))
        return "a comparison that no check may have";
    if (!(machine->listing->writable_predicates >> op->predicate_dst & 1))
        return "it writes a predicate other than the manifest's";
    state->predicates[op->predicate_dst] = result;
    return NULL;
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
    const struct lane *lane = LANE(machine, state);

    switch (op->kind) {
    case OP_SAVE_PREDICATES:
        return pack_predicates(machine, state);
    case OP_READ_SPECIAL:
        return term_leaf(lane->terms, TERM_SPECIAL, op->value);
    case OP_LOAD_BANK:
        return machine->listing->private_slot == MANIFEST_NONE || op->value % 4
                   ? NO_TERM
                   : bank_word(machine, op->value);
    default:
        return lane_calculate(lane, op, last_operand(lane, line));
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
    case OP_DIFFERS:
    case OP_OVERLAPS:
        return compare(machine, state, line);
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
