#include "flow/room/life.h"

#include "flow/graph.h"
#include "flow/liveness.h"
#include "flow/register_set.h"
#include "flow/solver.h"

struct life {
    struct sass_set live;
    struct sass_set guarded; /* those of them that are live only where their guard holds */
    uint8_t guards[SASS_NUMBER_COUNT];
};

struct callee {
    struct sass_set reads; /* with those of all that it calls */
    struct sass_set on_return;
};

struct search {
    const struct room_section *section;
    struct life *starts;
    struct callee *callees;
    struct sass_set *live;
};

static struct life *start_of(const struct search *search, uint32_t block)
{
    return &search->starts[block - search->section->first_block];
}

static struct callee *callee_of(const struct search *search, uint32_t function)
{
    return &search->callees[function - search->section->unit->first_function];
}

static void need_everywhere(struct life *life, const struct sass_set *needed)
{
    registers_add(&life->live, needed);
    registers_remove(&life->guarded, needed);
}

/* Returns whether `life` grew. */
static bool need_where(struct life *life, uint32_t number, uint8_t guard)
{
    if (!sass_set_has(&life->live, number)) {
        sass_set_add(&life->live, number);
        sass_set_add(&life->guarded, number);
        life->guards[number] = guard;
        return true;
    }
    if (!sass_set_has(&life->guarded, number) || life->guards[number] == guard)
        return false;
    registers_drop(&life->guarded, number);
    return true;
}

static void kill_where(struct life *life, const struct sass_set *killed, uint8_t guard)
{
    struct sass_set live = registers_common(killed, &life->live);

    EACH_REGISTER(number, &live)
    {
        if (!sass_set_has(&life->guarded, number)) {
            sass_set_add(&life->guarded, number);
            life->guards[number] = guard ^ SASS_NOT;
        } else if (life->guards[number] == guard) {
            registers_drop(&life->guarded, number);
            registers_drop(&life->live, number);
        }
    }
}

static void forget_guards(struct life *life, const struct sass_set *written)
{
    uint8_t predicates = registers_predicates(written);

    if (!predicates)
        return;
    EACH_REGISTER(number, &life->guarded)
    {
        if (predicates >> (life->guards[number] & SASS_PT) & 1)
            registers_drop(&life->guarded, number);
    }
}

static bool merge(struct life *life, const struct life *other)
{
    struct sass_set everywhere = other->live;

    registers_remove(&everywhere, &other->guarded);

    bool grew = registers_meet(&life->guarded, &everywhere);

    grew |= registers_add(&life->live, &everywhere);
    registers_remove(&life->guarded, &everywhere);
    EACH_REGISTER(number, &other->guarded)
    {
        grew |= need_where(life, number, other->guards[number]);
    }
    return grew;
}

static bool has_lane_guard(const struct room_step *step)
{
    return (step->guard & SASS_PT) != SASS_PT;
}

static void step_back(struct life *life, const struct room_step *step)
{
    forget_guards(life, &step->writes);
    if (step->guard == SASS_PT) {
        registers_remove(&life->live, &step->writes);
        registers_remove(&life->guarded, &step->writes);
    }
    if (!has_lane_guard(step)) {
        need_everywhere(life, &step->reads);
        return;
    }
    kill_where(life, &step->writes, step->guard);
    EACH_REGISTER(number, &step->reads)
    {
        need_where(life, number, step->guard);
    }
    registers_drop(&life->guarded, SASS_P0 + (step->guard & SASS_PT));
}

static void wake_all(const struct search *search, const struct flow_list *sites,
                     struct flow_solver *solver)
{
    flow_charge(solver, sites->count);
    for (size_t i = 0; i < sites->count; i++) {
        const struct flow_site *site = &search->section->program->sites[sites->items[i]];

        if (room_holds(search->section, site->function))
            flow_wake(solver, site->block);
    }
}

/* What only another caller needs is live in the callee, but not before this call. */
static void pass_call(const struct search *search, const struct flow_site *call, struct life *life,
                      struct flow_solver *solver)
{
    const struct flow_program *program = search->section->program;
    bool seen = room_sees_callees(search->section, call);
    struct sass_set entered = seen ? (struct sass_set){0} : flow_live_after(program, call);
    struct sass_set reads = seen ? (struct sass_set){0} : every_register();
    struct sass_set written = seen ? flow_callee_writes(program, call) : every_register();

    flow_charge(solver, call->targets.count);
    for (size_t i = 0; i < call->targets.count; i++) {
        uint32_t target = call->targets.items[i];

        if (!room_holds(search->section, target))
            continue;
        registers_add(&entered, &start_of(search, program->functions[target].first_block)->live);
        registers_add(&reads, &callee_of(search, target)->reads);
        if (registers_add(&callee_of(search, target)->on_return, &life->live))
            wake_all(search, &program->functions[target].returns, solver);
    }
    if (registers_add(&callee_of(search, call->function)->reads, &reads))
        wake_all(search, &program->functions[call->function].callers, solver);
    forget_guards(life, &written);
    if (!call->transfer.conditional) {
        life->live = registers_common(&life->live, &entered);
        life->guarded = registers_common(&life->guarded, &entered);
    }
    reads = registers_common(&reads, &entered);
    need_everywhere(life, &reads);
}

static void pass_site(const struct search *search, const struct flow_site *site, struct life *life,
                      struct flow_solver *solver)
{
    if (flow_is_call(site)) {
        pass_call(search, site, life, solver);
    } else if (site->gap || (site->site_class == SITE_RETURN &&
                             !room_sees_callers(search->section, site->function))) {
        struct sass_set live = flow_live_after(search->section->program, site);

        need_everywhere(life, &live);
    } else if (site->site_class == SITE_RETURN) {
        need_everywhere(life, &callee_of(search, site->function)->on_return);
    }
}

static void pass_edges(const struct search *search, uint32_t index, struct life *life)
{
    const struct flow_program *program = search->section->program;
    const struct flow_block *block = &program->blocks[index];
    const struct room_step *last = room_step_at(search->section, block->end - SASS_INSN_BYTES);
    bool parts = last->parts_lanes && has_lane_guard(last) &&
                 block->end < program->functions[block->function].end;

    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct life *next = start_of(search, flow_successors(program, index)[i]);

        if (!parts) {
            merge(life, next);
            continue;
        }

        /* The first edge is the one that falls through. */
        struct life part = *next;

        kill_where(&part, &next->live, i == 0 ? last->guard : last->guard ^ SASS_NOT);
        merge(life, &part);
    }
}

static bool update_block(void *context, uint32_t index, struct flow_solver *solver)
{
    const struct search *search = context;
    const struct flow_program *program = search->section->program;
    const struct flow_block *block = &program->blocks[index];
    const struct flow_function *function = &program->functions[block->function];
    struct life life = {0};

    flow_charge(solver, block->successor_count + (block->end - block->start) / SASS_INSN_BYTES);
    pass_edges(search, index, &life);
    if (block->site != FLOW_NONE)
        pass_site(search, &program->sites[block->site], &life, solver);
    for (uint32_t i = block->end / SASS_INSN_BYTES; i-- > block->start / SASS_INSN_BYTES;) {
        step_back(&life, &search->section->steps[i]);
        search->live[i] = life.live;
    }
    if (!merge(start_of(search, index), &life))
        return true;
    for (uint32_t i = 0; i < block->predecessor_count; i++)
        flow_wake(solver, flow_predecessors(program, index)[i]);
    if (index == function->first_block)
        wake_all(search, &function->callers, solver);
    return true;
}

static void sum_reads(const struct search *search, uint32_t index)
{
    const struct flow_function *function = &search->section->program->functions[index];

    for (uint32_t offset = function->start; !function->is_kernel && offset < function->end;
         offset += SASS_INSN_BYTES)
        registers_add(&callee_of(search, index)->reads,
                      &room_step_at(search->section, offset)->reads);
}

struct sass_set *room_find_live(const struct room_section *section, struct error *error)
{
    const struct flow_unit *unit = section->unit;
    struct search search = {
        .section = section,
        .starts = array_new(section->block_count, sizeof(*search.starts), error),
        .callees = array_new(unit->function_count, sizeof(*search.callees), error),
        .live = array_new(unit->code.size / SASS_INSN_BYTES, sizeof(*search.live), error),
    };
    const struct flow_problem problem = {
        .first_block = section->first_block,
        .block_count = section->block_count,
        .backward = true,
        .step = update_block,
        .context = &search,
    };
    bool found = search.starts && search.callees && search.live;

    for (uint32_t i = 0; found && i < unit->function_count; i++)
        sum_reads(&search, unit->first_function + i);
    found = found && flow_solve(section->program, &problem, error);
    free(search.starts);
    free(search.callees);
    if (found)
        return search.live;
    free(search.live);
    return NULL;
}
