/* Leads the spreader over the instructions before each test, and finds what they leave free. */
#include "patch/bounds/spread.h"

#include "flow/register_set.h"

enum {
    LIKELY_WAIT = 8,    /* cycles, for a scoreboard */
    TEMPORARY_LIFE = 8, /* instructions, which is enough for any test */
};

static const struct flow_function *function_of(const struct spreader *spreader)
{
    return &spreader->planner->program->functions[spreader->planner->function];
}

/* The verifier could not tell a NOP of ours from the program's. */
static const struct spread_slot *slot_at(const struct spreader *spreader, uint32_t offset)
{
    const struct planner *planner = spreader->planner;
    const struct flow_function *function = function_of(spreader);
    struct spread_slot *slot = &spreader->slots[(offset - function->start) / SASS_INSN_BYTES];

    if (slot->stall)
        return slot;

    struct sass_insn insn = flow_insn(planner_unit(planner), offset);
    uint8_t marks = flow_slot_at(planner->survey, function->unit, offset)->marks;
    uint32_t stall = sass_get(insn, SASS_STALL);
    struct sass_instruction instruction;

    slot->is_wall = !sass_decode(planner->program->arch, insn, offset, &instruction) ||
                    sass_may_transfer(insn) || sass_rewrites_predicates(&instruction) ||
                    marks & FLOW_SLOT_SEALED;
    slot->is_anchor = !sass_is_nop(insn) && !(marks & FLOW_SLOT_SEALED) &&
                      (!slot->is_wall || instruction.access_count);
    slot->writes = instruction.writes;
    slot->stall = (uint8_t)(stall ? stall : 1);
    return slot;
}

uint32_t cycles_until(const struct spreader *spreader, uint32_t offset)
{
    uint32_t cycles = 0;

    for (uint32_t at = spreader->offset; at < offset; at += SASS_INSN_BYTES)
        cycles += slot_at(spreader, at)->stall;
    return cycles;
}

uint32_t likely_duration(const struct spreader *spreader)
{
    struct sass_insn insn = flow_insn(planner_unit(spreader->planner), spreader->offset);

    return slot_at(spreader, spreader->offset)->stall +
           (sass_get(insn, SASS_WAIT_MASK) ? LIKELY_WAIT : 0U);
}

uint32_t spare_until(const struct spreader *spreader, uint32_t number, uint32_t until)
{
    uint32_t last = FLOW_NONE;

    for (uint32_t at = spreader->offset; at <= until; at += SASS_INSN_BYTES) {
        const struct spread_slot *slot = slot_at(spreader, at);

        if (!sass_set_has(&flow_room_at(spreader->planner->rooms, at)->spare, number))
            break;
        last = slot->is_anchor ? at : last;
        if (sass_set_has(&slot->writes, number))
            break;
    }
    return last;
}

/* A stub may overwrite spare registers, so no temporary is kept across the branch to one. */
static uint32_t next_branch(const struct spreader *spreader, uint32_t until)
{
    const struct planned_access *accesses = spreader->planner->accesses;

    for (size_t i = spreader->next;
         i-- > 0 && accesses[i].check.pointer.offset >= spreader->offset;) {
        if (access_is_checked(&accesses[i]) && accesses[i].check.test.form != TEST_COVERED &&
            accesses[i].check.pointer.offset < until)
            until = accesses[i].check.pointer.offset;
    }
    return until;
}

/* The one that stays spare for longest. With only a moment, a test would wait for its own ops. */
static uint32_t find_lasting(const struct spreader *spreader, struct sass_set spare, uint32_t words,
                             uint32_t end, uint32_t *until)
{
    uint32_t enough = spreader->offset + TEMPORARY_LIFE * SASS_INSN_BYTES;
    uint32_t best = MANIFEST_NONE;
    uint32_t best_end = 0;

    *until = next_branch(spreader, *until);
    enough = enough < *until ? enough : *until;
    registers_remove(&spare, &spreader->temporaries);
    for (uint32_t number = registers_next(&spare, 0);
         number + words <= end && (best == MANIFEST_NONE || best_end < enough);
         number = registers_next(&spare, number + 1)) {
        if (number % words || !sass_set_has(&spare, number + words - 1))
            continue;

        uint32_t last =
            spare_until(spreader, number + words - 1, spare_until(spreader, number, enough));

        if (best == MANIFEST_NONE || last > best_end) {
            best = number;
            best_end = last;
        }
    }
    if (best == MANIFEST_NONE ||
        (best_end < *until && cycles_until(spreader, best_end) < SASS_REGISTER_LATENCY))
        return MANIFEST_NONE;
    *until = best_end;
    return best;
}

uint32_t find_temporary(struct spreader *spreader, uint32_t words, uint32_t *until)
{
    struct scratch scratch = scratch_at(spreader->planner, spreader->offset);
    uint32_t first = find_lasting(spreader, scratch.spare, words, scratch.end, until);

    scratch.spare = (struct sass_set){0};
    for (uint32_t i = 0; first != MANIFEST_NONE && i < words; i++)
        sass_set_add(&scratch.spare, first + i);
    return scratch_take(&scratch, words);
}

uint32_t find_chain(struct spreader *spreader, uint32_t verdict, uint32_t *until)
{
    const struct flow_room *room = flow_room_at(spreader->planner->rooms, spreader->offset);
    struct sass_set spare = {0};

    for (uint32_t predicate = 0; predicate < SASS_PT; predicate++) {
        if (predicate != verdict && spreader->verdicts[predicate].free_from <= spreader->offset &&
            sass_set_has(&room->spare, SASS_P0 + predicate))
            sass_set_add(&spare, SASS_P0 + predicate);
    }

    uint32_t number = find_lasting(spreader, spare, 1, SASS_P0 + SASS_PT, until);

    return number == MANIFEST_NONE ? number : number - SASS_P0;
}

static bool has_test(const struct planned_access *planned)
{
    return access_is_checked(planned) && planned->check.test.form != TEST_EARLIER &&
           planned->check.test.form != TEST_COVERED;
}

/* Its ops take a known time, and write nothing but predicates and its address. */
static bool can_spread(struct spreader *spreader, const struct access_check *check)
{
    const struct test *test = &check->test;
    struct op_listing *listing = &spreader->candidate.listing;
    bool is_narrow = space_is_narrow(check->access.space) || access_has_map(&check->access);

    if (test->form == TEST_NONE || test->borrows_chain ||
        (check->has_followers && check->keeper != MANIFEST_NONE))
        return false;
    list_test(&spreader->lister, check, listing);
    for (size_t i = 0; i < listing->count; i++) {
        const struct sass_op *op = &listing->ops[i];

        if (sass_op_is_asynchronous(op) ||
            (sass_op_has(op, ROLE_DST) && op->dst - test->address > !is_narrow))
            return false;
    }
    return listing->count && listing->count < ARRAY_LENGTH(listing->ops);
}

/* After the last change of what the test or its stub reads, and after any capture. */
static uint32_t find_earliest(struct spreader *spreader, const struct access_check *check)
{
    const struct planner *planner = spreader->planner;
    uint32_t unit = function_of(spreader)->unit;
    uint32_t at = check->pointer.offset;
    uint32_t floor = spreader->floor;

    for (; spreader->next_capture < planner->capture_count &&
           planner->captures[spreader->next_capture].capture.anchor <= at;
         spreader->next_capture++) {
        uint32_t anchor = planner->captures[spreader->next_capture].capture.anchor;

        spreader->floor = floor = anchor > floor ? anchor : floor;
    }
    while (
        at > floor && check->pointer.offset - at < SPREAD_REACH * SASS_INSN_BYTES &&
        !(flow_slot_at(planner->survey, unit, at)->marks & (FLOW_SLOT_JOIN | FLOW_SLOT_POINTED))) {
        const struct spread_slot *slot = slot_at(spreader, at - SASS_INSN_BYTES);

        if (slot->is_wall || outdates_test(check, &slot->writes))
            break;
        at -= SASS_INSN_BYTES;
    }
    return at;
}

/* Returns false after the last. A test that must stay in one piece has no `earliest`. */
static bool find_candidate(struct spreader *spreader)
{
    const struct planner *planner = spreader->planner;

    while (spreader->next < planner->access_count && !has_test(&planner->accesses[spreader->next]))
        spreader->next++;
    if (spreader->next == planner->access_count)
        return false;

    struct planned_access *planned = &planner->accesses[spreader->next];

    if (spreader->candidate.access != planned) {
        spreader->candidate.access = planned;
        spreader->earliest = can_spread(spreader, &planned->check)
                                 ? find_earliest(spreader, &planned->check)
                                 : FLOW_NONE;
    }
    return true;
}

bool next_candidate(struct spreader *spreader)
{
    return find_candidate(spreader) && spreader->earliest <= spreader->offset &&
           spreader->floor <= spreader->offset;
}

/* A test that has not started stays at its access, with the registers that it was given there. */
static void pass_whole_tests(struct spreader *spreader)
{
    while (find_candidate(spreader) &&
           spreader->candidate.access->check.pointer.offset == spreader->offset) {
        const struct planned_access *planned = &spreader->planner->accesses[spreader->next++];
        uint32_t end = planned->last_branch + SASS_INSN_BYTES;

        if (planned->check.verdict != MANIFEST_NONE)
            spreader->verdicts[planned->check.verdict] = (struct verdict){.free_from = end};
        if (planned->check.keeper != MANIFEST_NONE && end > spreader->floor)
            spreader->floor = end;
    }
}

static bool is_idle(const struct spreader *spreader)
{
    for (uint32_t predicate = 0; predicate < SASS_PT; predicate++) {
        if (spreader->verdicts[predicate].first &&
            spreader->verdicts[predicate].first->check.pointer.offset >= spreader->offset)
            return false;
    }
    return true;
}

static bool skip_to_candidate(struct spreader *spreader)
{
    if (!find_candidate(spreader))
        return false;

    uint32_t own = spreader->planner->accesses[spreader->next].check.pointer.offset;
    uint32_t start = spreader->earliest < own ? spreader->earliest : own;

    spreader->offset = start > spreader->offset ? start : spreader->offset;
    return true;
}

static bool walk_function(struct spreader *spreader, anchor_visitor *visit)
{
    for (;; spreader->offset += SASS_INSN_BYTES) {
        if (is_idle(spreader) && !skip_to_candidate(spreader))
            return true;

        const struct spread_slot *slot = slot_at(spreader, spreader->offset);

        if (slot->is_anchor && !visit(spreader))
            return false;
        pass_whole_tests(spreader);
        for (uint32_t predicate = 0; predicate < SASS_PT; predicate++) {
            if (spreader->verdicts[predicate].free_from == spreader->offset + SASS_INSN_BYTES)
                spreader->clock += branch_cycles(spreader->planner->program->arch);
        }
        spreader->clock += slot->stall;
    }
}

bool visit_stretches(struct planner *planner, anchor_visitor *visit)
{
    const struct flow_function *function = &planner->program->functions[planner->function];
    struct spreader spreader = {
        .planner = planner,
        .lister.arch = planner->program->arch,
        .slots = array_new((function->end - function->start) / SASS_INSN_BYTES,
                           sizeof(struct spread_slot), planner->error),
        .offset = function->start,
        .floor = function->start,
        .clock = 1,
    };
    bool spread = spreader.slots && walk_function(&spreader, visit);

    free(spreader.slots);
    return spread;
}
