#include "verify/machine/machine.h"

enum {
    /* For one check, over all paths and all targets. */
    MAX_STEPS = 1 << 27,
    MAX_PENDING_PATHS = 1 << 12,
};

bool machine_start(struct machine *machine, struct verifier *verifier,
                   const struct listing *listing)
{
    *machine = (struct machine){.verifier = verifier, .listing = listing};
    machine->facts.terms = &machine->terms;
    return terms_start(&machine->terms, verifier->error);
}

void machine_free(struct machine *machine)
{
    terms_free(&machine->terms);
    free(machine->facts.items);
    free(machine->pending);
}

static struct machine_state *postpone(struct machine *machine, const struct machine_state *state)
{
    if (machine->pending_count == MAX_PENDING_PATHS) {
        (void)reject(machine->verifier, "more than %d open paths", MAX_PENDING_PATHS);
        return NULL;
    }
    if (machine->pending_count == machine->pending_capacity &&
        !ARRAY_PUSH(machine->pending, machine->pending_capacity, machine->verifier->error))
        return NULL;
    machine->pending[machine->pending_count] = *state;
    return &machine->pending[machine->pending_count++];
}

/* Replaces a path by those on which the predicate is known, each about to run the same line. */
static bool split(struct machine *machine, const struct machine_state *state, uint32_t predicate)
{
    term condition = machine_predicate(machine, state, predicate);
    struct term_node node = term_node(&machine->terms, condition);
    bool negated = node.kind == TERM_NOT;
    uint32_t refuted = state->refuted;

    if (!facts_add(&machine->facts, &refuted, negated ? node.a : condition, false))
        return false;
    /* The side that goes on down a list of comparisons is run last, so that few paths wait. */
    for (uint32_t side = 0; side < 2; side++) {
        bool holds = side != negated;
        struct fact_cases cases = {.count = 0};

        if (!facts_assume(&machine->facts, state->facts, condition, holds, &cases))
            return false;
        for (size_t i = 0; i < cases.count; i++) {
            struct machine_state *copy = postpone(machine, state);

            if (!copy)
                return false;
            copy->facts = cases.newest[i];
            copy->refuted = side ? state->refuted : refuted;
            copy->predicates[predicate] = term_constant(&machine->terms, holds);
        }
    }
    return true;
}

/* Whether an indexed branch is about to run on a path that allows its index several values. */
static bool has_open_index(struct machine *machine, const struct machine_state *state,
                           const struct listing_line *line)
{
    return !line->transfer_of && line->op.kind == OP_BRANCH_INDEXED &&
           machine_known(machine, state, machine_register(machine, state, line->op.a)) == NO_TERM;
}

/* Replaces such a path by one with the next value that its facts allow, and one for the rest. */
static bool split_index(struct machine *machine, const struct machine_state *state, uint32_t reg)
{
    struct terms *terms = &machine->terms;
    term index = machine_register(machine, state, reg);
    term remainder = term_by(terms, TERM_AND, index, SASS_INSN_BYTES - 1);
    struct fact_range range = facts_range(&machine->facts, state->facts, index);
    uint64_t value = state->next_index ? state->next_index : align_up(range.least, SASS_INSN_BYTES);
    struct machine_state *copy;

    if (machine_known(machine, state, remainder) != term_constant(terms, 0))
        return !terms->failed &&
               reject(machine->verifier, "an indexed branch can enter an instruction");
    if (value + SASS_INSN_BYTES < range.end) {
        copy = postpone(machine, state);
        if (!copy)
            return false;
        copy->next_index = (uint32_t)value + SASS_INSN_BYTES;
    }
    if (value >= range.end)
        return true;
    copy = postpone(machine, state);
    if (!copy)
        return false;
    copy->next_index = 0;
    return facts_add(&machine->facts, &copy->facts,
                     term_by(terms, TERM_EQUAL, index, (uint32_t)value), true) &&
           !terms->failed;
}

static const char *branch_within(struct machine *machine, struct machine_state *state,
                                 const struct sass_op *op)
{
    const struct listing *listing = machine->listing;
    uint64_t place = op->value;

    if (op->kind == OP_BRANCH_INDEXED) {
        term low = machine_known(machine, state, machine_register(machine, state, op->a));
        term high = machine_known(machine, state, machine_register(machine, state, op->a + 1));

        if (op->a % 2 || term_node(&machine->terms, low).kind != TERM_CONSTANT ||
            high != term_constant(&machine->terms, 0))
            return "an indexed branch can go anywhere";
        place += term_node(&machine->terms, low).a;
    }
    if (place < listing->start || place % SASS_INSN_BYTES)
        return "it branches out of the check, or into an instruction";
    state->line = (place - listing->start) / SASS_INSN_BYTES;
    return NULL;
}

/* Runs a line whose condition holds. Returns the fault, or NULL. */
static const char *run_line(struct machine *machine, struct machine_state *state,
                            machine_judge *judge, bool *ended)
{
    const struct listing *listing = machine->listing;
    const struct listing_line *line = &listing->lines[state->line];
    const struct sass_op *op = &line->op;

    if (line->transfer_of && line->transfer_of != listing->site)
        return "it runs into another site's instruction";
    *ended = line->transfer_of || op->kind == OP_TRAP;
    if (*ended)
        return judge(machine, state, !line->transfer_of);
    if (!sass_op_branches(op)) {
        state->line++;
        return machine_execute(machine, state, line);
    }
    if (op->kind == OP_BRANCH_INDEXED || (op->kind == OP_BRANCH && op->value >= listing->start))
        return branch_within(machine, state, op);
    if (!machine->may_leave(machine, state, line))
        return "it leaves for a place that the site's own instruction may not go to";

    const char *fault = schedule_exit(&state->schedule, listing, line);

    *ended = true;
    return fault ? fault : judge(machine, state, false);
}

static bool run_path(struct machine *machine, struct machine_state *state, machine_judge *judge)
{
    const struct listing *listing = machine->listing;

    for (bool ended = false; !ended;) {
        if (state->line >= listing->line_count || !listing->lines[state->line].is_read ||
            state->steps > listing->line_count)
            return reject(machine->verifier, "a path leaves the check, or loops");
        if (++machine->steps > MAX_STEPS)
            return error_set(machine->verifier->error, REASON_LIMIT,
                             "the check takes more than %d steps to verify", MAX_STEPS);

        const struct listing_line *line = &listing->lines[state->line];
        uint32_t offset = listing->start + (uint32_t)state->line * SASS_INSN_BYTES;
        uint32_t condition = line->transfer_of ? SASS_PT : line->op.condition;
        struct term_node runs =
            term_node(&machine->terms, machine_predicate(machine, state, condition));

        if (runs.kind != TERM_CONSTANT)
            return !machine->terms.failed && split(machine, state, condition & SASS_PT);
        if (runs.a && has_open_index(machine, state, line))
            return split_index(machine, state, line->op.a);

        const char *fault = schedule_step(&state->schedule, listing, line);

        state->steps++;
        if (!fault && runs.a)
            fault = run_line(machine, state, judge, &ended);
        else
            state->line++;
        if (machine->terms.failed)
            return false;
        if (fault)
            return reject(machine->verifier, "%#x: %s", offset, fault);
    }
    return true;
}

bool machine_explore(struct machine *machine, machine_judge *judge)
{
    const struct listing *listing = machine->listing;
    struct machine_state state = {.line = (listing->entry - listing->start) / SASS_INSN_BYTES};

    schedule_start(&state.schedule, listing);
    while (run_path(machine, &state, judge)) {
        if (machine->pending_count == 0)
            return true;
        state = machine->pending[--machine->pending_count];
    }
    return false;
}
