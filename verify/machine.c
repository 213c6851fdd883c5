#include "verify/machine.h"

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
    machine->in_doubt = array_new(listing->site->target_count, sizeof(bool), verifier->error);
    return machine->in_doubt && terms_start(&machine->terms, verifier->error);
}

void machine_free(struct machine *machine)
{
    terms_free(&machine->terms);
    free(machine->facts.items);
    free(machine->pending);
    free(machine->in_doubt);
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
    uint32_t refuted = state->refuted;

    if (!facts_add(&machine->facts, &refuted, condition, false))
        return false;
    for (uint32_t holds = 0; holds < 2; holds++) {
        struct fact_cases cases = {.count = 0};

        if (!facts_assume(&machine->facts, state->facts, condition, holds, &cases))
            return false;
        for (size_t i = 0; i < cases.count; i++) {
            struct machine_state *copy = postpone(machine, state);

            if (!copy)
                return false;
            copy->facts = cases.newest[i];
            copy->refuted = holds ? state->refuted : refuted;
            copy->predicates[predicate] = term_constant(&machine->terms, holds);
        }
    }
    return true;
}

/* Runs a line whose guard holds. Returns the fault, or NULL. */
static const char *run_line(struct machine *machine, struct machine_state *state,
                            machine_judge *judge, bool *ended)
{
    const struct listing *listing = machine->listing;
    const struct listing_line *line = &listing->lines[state->line];

    *ended = line->is_transfer || line->op.kind == OP_TRAP;
    if (*ended)
        return judge(machine, state, !line->is_transfer);
    if (line->op.kind != OP_BRANCH) {
        state->line++;
        return machine_execute(machine, state, line);
    }
    state->line = (line->op.value - listing->start) / SASS_INSN_BYTES;
    return line->op.value % SASS_INSN_BYTES ? "it branches into an instruction" : NULL;
}

static bool run_path(struct machine *machine, struct machine_state *state, machine_judge *judge)
{
    const struct listing *listing = machine->listing;

    for (bool ended = false; !ended;) {
        if (state->line >= listing->line_count || state->steps > listing->line_count)
            return reject(machine->verifier, "a path leaves the check, or loops");
        if (++machine->steps > MAX_STEPS)
            return error_set(machine->verifier->error, REASON_LIMIT,
                             "the check takes more than %d steps to verify", MAX_STEPS);

        const struct listing_line *line = &listing->lines[state->line];
        uint32_t offset = listing->start + (uint32_t)state->line * SASS_INSN_BYTES;
        uint32_t guard = line->is_transfer ? SASS_PT : line->op.guard;
        struct term_node runs =
            term_node(&machine->terms, machine_predicate(machine, state, guard));

        if (runs.kind != TERM_CONSTANT)
            return !machine->terms.failed && split(machine, state, guard & SASS_PT);

        const char *fault = timing_step(&state->timing, listing, line);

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
    struct machine_state state = {0};

    timing_start(&state.timing, machine->listing);
    while (run_path(machine, &state, judge)) {
        if (machine->pending_count == 0)
            return true;
        state = machine->pending[--machine->pending_count];
    }
    return false;
}
