/* What must be true wherever a path through a check ends. */
#include "verify/cfi/contract.h"

#include "abi/private_param.h"
#include "verify/cfi/allowed.h"
#include "verify/cfi/branch.h"
#include "verify/cfi/expected.h"
#include "verify/cfi/probe.h"

/* Which of the site's targets need a run of their own. */
struct doubts {
    uint32_t trap_count;
    uint32_t *targets; /* their indexes: first those that no trap seen so far can refuse */
    size_t sure_count;
};

/* A path that has ended, and the registers that it was meant to change. */
struct ending {
    struct machine *machine;
    const struct machine_state *state;
    const struct manifest_site *site;
    const struct manifest_rewrite *rewrite;
    uint32_t changed_pair; /* or MANIFEST_NONE */
};

static bool proves(const struct ending *ending, term comparison, bool holds)
{
    return facts_prove(&ending->machine->facts, ending->state->facts, comparison, holds);
}

static term known(const struct ending *ending, term value)
{
    return machine_known(ending->machine, ending->state, value);
}

static bool holds(const struct ending *ending, uint32_t reg, term value)
{
    return machine_register(ending->machine, ending->state, reg) == value;
}

static bool path_holds(const struct ending *ending, term path, term token)
{
    return holds(ending, manifest_path_register(ending->rewrite, PATH_STATE), path) &&
           (ending->rewrite->form != FORM_CHAIN ||
            holds(ending, manifest_path_register(ending->rewrite, CHAIN_TOKEN), token));
}

/* Whether the call path, or the kernel's identity, picks the one target that the site may have. */
static bool is_keyed(const struct manifest_site *site)
{
    return site->site_class == SITE_RETURN && site->rewrite.form != FORM_SET;
}

/* The target that has these two halves, or NULL. */
static const struct manifest_target *find_target(const struct ending *ending, term low, term high)
{
    const struct manifest_site *site = ending->site;
    struct term_node place = term_node(&ending->machine->terms, low);
    struct manifest_target wanted = {.section = place.a, .offset = place.b};

    if (place.kind == TERM_CONSTANT)
        wanted = (struct manifest_target){.section = site->section, .offset = place.a};

    /* sites.c has seen that the targets are in order. */
    const struct manifest_target *target = site->target_count
                                               ? bsearch(&wanted, site->targets, site->target_count,
                                                         sizeof(wanted), manifest_compare_targets)
                                               : NULL;

    return target && low == expected_target(ending->machine, target, 0) &&
                   high == expected_target(ending->machine, target, 1)
               ? target
               : NULL;
}

/* Whether a path that some call has extended ends in the target's call. */
static bool ends_in(const struct ending *ending, term path, const struct manifest_target *target)
{
    struct machine *machine = ending->machine;

    return target->path_index >= ending->rewrite->path_base &&
           known(ending, expected_newest_call(machine, path)) ==
               expected_newest_call(machine, term_constant(&machine->terms, target->path_index));
}

static bool operand_is_target(const struct ending *ending)
{
    struct machine *machine = ending->machine;
    const struct manifest_target *target =
        find_target(ending, known(ending, expected_operand(machine, 0)),
                    known(ending, expected_operand(machine, 1)));

    if (!target || !is_keyed(ending->site))
        return target != NULL;

    term path = expected_path(machine, PATH_STATE);

    if (target->path_index < ending->rewrite->path_base)
        return known(ending, path) == term_constant(&machine->terms, target->path_index);
    return proves(ending, expected_is_unextended(machine, path), false) &&
           ends_in(ending, path, target);
}

/* The path is empty, the operand is the newest spilled record, and that names the continuation. */
static bool is_valid_unspill(const struct ending *ending)
{
    struct machine *machine = ending->machine;
    struct terms *terms = &machine->terms;
    uint32_t reg = machine->listing->transfer.reg;
    term path = expected_operand(machine, 0);
    term token = expected_operand(machine, 1);
    const struct manifest_target *target =
        find_target(ending, machine_register(machine, ending->state, reg),
                    machine_register(machine, ending->state, reg + 1));

    return proves(ending, term_by(terms, TERM_EQUAL, expected_path(machine, PATH_STATE), 0),
                  true) &&
           proves(ending,
                  term_make(terms, TERM_EQUAL, expected_token(machine, path, token),
                            expected_path(machine, CHAIN_TOKEN)),
                  true) &&
           target && ends_in(ending, path, target) &&
           path_holds(ending, expected_older_path(machine, path), token);
}

static bool pops_correctly(const struct ending *ending)
{
    struct machine *machine = ending->machine;

    return ending->rewrite->form == FORM_KERNEL ||
           path_holds(ending, expected_older_path(machine, expected_path(machine, PATH_STATE)),
                      expected_path(machine, CHAIN_TOKEN));
}

static bool pushes_correctly(struct ending *ending)
{
    const struct manifest_rewrite *rewrite = ending->rewrite;
    struct machine *machine = ending->machine;
    struct terms *terms = &machine->terms;
    term token = expected_path(machine, CHAIN_TOKEN);
    term older =
        rewrite->path_starts ? term_constant(terms, 0) : expected_path(machine, PATH_STATE);
    term path = term_by(terms, TERM_ADD, term_by(terms, TERM_SHIFT_LEFT, older, rewrite->path_bits),
                        rewrite->path_index);

    if (!rewrite->spill_bits)
        return path_holds(ending, path, token);

    /* The longest path that stays within spill_bits once it is extended. */
    uint32_t longest =
        ((1U << rewrite->spill_bits) - 1 - rewrite->path_index) >> rewrite->path_bits;
    term fits = term_by(terms, TERM_LESS, older, longest + 1);

    if (proves(ending, fits, true))
        return path_holds(ending, path, token);
    ending->changed_pair = rewrite->link_register;
    return proves(ending, fits, false) && holds(ending, rewrite->link_register, path) &&
           holds(ending, rewrite->link_register + 1, token) &&
           path_holds(ending, term_constant(terms, 0), expected_token(machine, path, token));
}

static term continues(const struct ending *ending)
{
    return term_by(&ending->machine->terms, TERM_EQUAL,
                   machine_private_word(ending->machine, offsetof(struct private_param, mode)),
                   PRIVATE_MODE_CONTINUE);
}

/* The record has reached the host, or there is none, or it already holds a violation. */
static bool has_reported(const struct ending *ending)
{
    const struct machine_state *state = ending->state;
    term words[ARRAY_LENGTH(state->record)];
    bool right = state->record_stage == RECORD_DELIVERED;

    if (ending->rewrite->private_slot == MANIFEST_NONE)
        return true;
    if (state->record_stage < RECORD_STORED)
        return proves(ending, machine_record_is_absent(ending->machine), true) ||
               proves(ending, machine_record_is_empty(ending->machine), false);
    expected_record(ending->machine, words);
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        right &= state->record[i] == words[i];
    return right;
}

static const char *judge_target(struct ending *ending)
{
    bool chained = ending->site->site_class == SITE_RETURN && ending->rewrite->form == FORM_CHAIN;

    if (ending->rewrite->resumable && proves(ending, continues(ending), true))
        return has_reported(ending) ? NULL : "it goes on after a violation that it did not record";
    if (ending->state->record_stage != RECORD_UNTOUCHED)
        return "it goes on after a violation, though not in diagnostic mode";
    if (probe_has_hit(ending->machine, ending->state))
        return NULL;
    if (operand_is_target(ending))
        return !is_keyed(ending->site) || pops_correctly(ending)
                   ? NULL
                   : "it does not take the call off the path";
    ending->changed_pair = ending->machine->listing->transfer.reg;
    return chained && is_valid_unspill(ending) ? NULL : "it can reach a target outside its set";
}

static const char *judge_program_state(const struct ending *ending)
{
    struct machine *machine = ending->machine;
    const struct manifest_rewrite *rewrite = ending->rewrite;

    for (uint32_t reg = 0; reg < SASS_RZ; reg++) {
        term value = ending->state->registers[reg];
        bool is_token = rewrite->spill_bits && reg == manifest_path_register(rewrite, CHAIN_TOKEN);

        if (term_node(&machine->terms, value).secret && !is_token)
            return "it leaves a value that depends on the key in a register";
        if (value != NO_TERM && value != term_leaf(&machine->terms, TERM_REGISTER, reg) &&
            !sass_set_has(&machine->listing->added, reg) &&
            !sass_set_has(&machine->listing->dead, reg) &&
            (ending->changed_pair == MANIFEST_NONE || reg - ending->changed_pair >= 2))
            return "it changes one of the program's registers";
    }
    for (uint32_t i = 0; i < SASS_PT; i++) {
        if ((machine->listing->live_predicates >> i & 1) &&
            machine_predicate(machine, ending->state, i) !=
                term_leaf(&machine->terms, TERM_PREDICATE, i))
            return "it changes a live predicate";
    }
    return NULL;
}

/*
 * A target cannot take a path that found "the operand is this target" to be false. That spares
 * running a plain list of addresses once more for each of them.
 */
static void note_doubts(struct machine *machine, const struct machine_state *state)
{
    const struct manifest_site *site = machine->listing->site;
    struct terms *terms = &machine->terms;
    struct doubts *doubts = machine->context;
    uint32_t mark = ++doubts->trap_count;

    for (uint32_t i = state->refuted; i; i = machine->facts.items[i - 1].older)
        terms->nodes[machine->facts.items[i - 1].comparison].mark = mark;
    for (size_t i = doubts->sure_count; i-- > 0;) {
        uint32_t index = doubts->targets[i];
        term halves[2];

        machine->steps++;
        for (uint32_t half = 0; half < 2; half++)
            halves[half] = term_make(terms, TERM_EQUAL, expected_operand(machine, half),
                                     expected_target(machine, &site->targets[index], half));
        if (is_keyed(site) ||
            term_node(terms, term_make(terms, TERM_BOTH, halves[0], halves[1])).mark != mark) {
            doubts->targets[i] = doubts->targets[--doubts->sure_count];
            doubts->targets[doubts->sure_count] = index;
        }
    }
}

static const char *judge_any_input(struct machine *machine, const struct machine_state *state,
                                   bool trapped)
{
    const struct manifest_site *site = machine->listing->site;
    struct ending ending = {machine, state, site, &site->rewrite, MANIFEST_NONE};
    bool is_checked = site->outcome == OUTCOME_PROTECTED;

    if (trapped)
        note_doubts(machine, state);
    if (trapped && (!is_checked || !has_reported(&ending)))
        return "it traps without having recorded a violation";
    if (trapped)
        return site->rewrite.resumable && !proves(&ending, continues(&ending), false)
                   ? "it can trap in diagnostic mode"
                   : NULL;

    const char *fault = is_checked ? judge_target(&ending) : NULL;

    if (!fault && site->site_class != SITE_RETURN && site->rewrite.form != FORM_SET &&
        !pushes_correctly(&ending))
        fault = "it does not add the call to the path";
    return fault ? fault : judge_program_state(&ending);
}

static const char *judge_good_input(struct machine *machine, const struct machine_state *state,
                                    bool trapped)
{
    (void)machine;
    (void)state;
    return trapped ? "it can refuse a target of its set" : NULL;
}

/* A value, and what it is in the runs under consideration. */
struct assumption {
    term value;
    term replacement;
};

static bool explore_assuming(struct machine *machine, const struct assumption *assumptions,
                             size_t count)
{
    for (size_t i = 0; i < count; i++)
        machine->terms.nodes[assumptions[i].value].replacement = assumptions[i].replacement;

    bool accepted = !machine->terms.failed && machine_explore(machine, judge_good_input);

    for (size_t i = 0; i < count; i++)
        machine->terms.nodes[assumptions[i].value].replacement = NO_TERM;
    return accepted;
}

/* A correct run arrives with the target as its operand, or with a spilled path that names it. */
static bool admits(struct machine *machine, const struct manifest_target *target)
{
    const struct manifest_site *site = machine->listing->site;
    term low = expected_operand(machine, 0);
    term high = expected_operand(machine, 1);
    term path = expected_path(machine, PATH_STATE);
    term index = term_constant(&machine->terms, target->path_index);
    term zero = term_constant(&machine->terms, 0);
    const struct assumption operand[] = {
        {low, expected_target(machine, target, 0)},
        {high, expected_target(machine, target, 1)},
    };

    if (!is_keyed(site))
        return explore_assuming(machine, operand, ARRAY_LENGTH(operand));

    const struct assumption started[] = {operand[0], operand[1], {path, index}};

    if (target->path_index < site->rewrite.path_base)
        return explore_assuming(machine, started, ARRAY_LENGTH(started));

    const struct assumption extended[] = {
        operand[0],
        operand[1],
        {expected_newest_call(machine, path), expected_newest_call(machine, index)},
        {expected_is_unextended(machine, path), zero},
        {term_by(&machine->terms, TERM_EQUAL, path, 0), zero},
    };

    if (!explore_assuming(machine, extended, ARRAY_LENGTH(extended)))
        return false;
    if (site->rewrite.form != FORM_CHAIN)
        return true;

    const struct assumption spilled[] = {
        {path, zero},
        {expected_path(machine, CHAIN_TOKEN), expected_token(machine, low, high)},
        {expected_newest_call(machine, low), expected_newest_call(machine, index)},
    };

    return explore_assuming(machine, spilled, ARRAY_LENGTH(spilled));
}

/* A correct run arrives with a table that lists its operand. */
static bool admits_export(struct machine *machine, uint32_t probe)
{
    struct assumption listed[1 + PROBE_WORDS] = {
        {probe_lacks_table(machine), term_constant(&machine->terms, false)}};

    for (uint32_t i = 0; i < PROBE_WORDS; i++)
        listed[1 + i] = (struct assumption){probe_matches(machine, probe, i),
                                            term_constant(&machine->terms, true)};
    return explore_assuming(machine, listed, ARRAY_LENGTH(listed));
}

bool verify_check(struct verifier *verifier, uint32_t site_index, const struct check_code *code)
{
    const struct manifest_site *site = verifier->claims[site_index];
    struct listing listing = {
        .waited = code->waited,
        .entry = code->entry,
        .start = code->start,
        .lines = code->lines,
        .line_count = code->line_count,
    };
    struct doubts doubts = {.sure_count = site->target_count};
    struct machine machine;

    if (!verify_allowed(verifier, site_index, &listing))
        return false;
    doubts.targets = array_new(site->target_count, sizeof(uint32_t), verifier->error);
    if (!doubts.targets)
        return false;
    for (uint32_t i = 0; i < site->target_count; i++)
        doubts.targets[i] = i;

    bool accepted = machine_start(&machine, verifier, &listing);

    machine.may_leave = branch_stands_in;
    machine.may_read = probe_may_read;
    machine.context = &doubts;
    accepted = accepted && machine_explore(&machine, judge_any_input);
    machine.terms.distinct_addresses = true;
    for (size_t i = doubts.sure_count; accepted && i < site->target_count; i++)
        accepted = admits(&machine, &site->targets[doubts.targets[i]]);
    for (uint32_t i = 0; accepted && i < site->rewrite.probe_count; i++)
        accepted = admits_export(&machine, i);
    machine_free(&machine);
    free(doubts.targets);
    return accepted;
}
