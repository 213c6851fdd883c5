/* A state is large, so few are kept, and the rest are worked out again from the nearest. */
#include "flow/room/timeline.h"

#include "flow/graph.h"
#include "flow/solver.h"

enum {
    MARK_BYTES = 64 * SASS_INSN_BYTES,
    STEPS_PER_MERGE = 4,
};

struct timeline {
    const struct room_section *section;
    struct pending *starts;  /* of each block */
    struct pending *marks;   /* at each multiple of MARK_BYTES */
    struct pending *returns; /* of each function */
    struct pending elsewhere;

    struct pending cursor;
    uint32_t cursor_offset;
    uint32_t cursor_end; /* of the stretch that it may walk */
};

static struct pending *start_of(const struct timeline *timeline, uint32_t block)
{
    return &timeline->starts[block - timeline->section->first_block];
}

static struct pending *return_of(const struct timeline *timeline, uint32_t function)
{
    return &timeline->returns[function - timeline->section->unit->first_function];
}

static void flow_into(struct timeline *timeline, uint32_t block, const struct pending *pending,
                      struct flow_solver *solver)
{
    flow_charge(solver, STEPS_PER_MERGE);
    if (block != FLOW_NONE && pending_merge(start_of(timeline, block), pending))
        flow_wake(solver, block);
}

static void pass_call(struct timeline *timeline, const struct flow_site *call,
                      const struct pending *pending, struct flow_solver *solver)
{
    const struct flow_program *program = timeline->section->program;
    bool seen = room_sees_callees(timeline->section, call);

    flow_charge(solver, call->targets.count);
    for (size_t i = 0; i < call->targets.count; i++) {
        if (room_holds(timeline->section, call->targets.items[i]))
            flow_into(timeline, program->functions[call->targets.items[i]].first_block, pending,
                      solver);
    }
    if (!seen)
        flow_into(timeline, flow_continuation(program, call), &timeline->elsewhere, solver);
    if (call->transfer.conditional)
        flow_into(timeline, flow_continuation(program, call), pending, solver);
}

static void pass_return(struct timeline *timeline, uint32_t function, const struct pending *pending,
                        struct flow_solver *solver)
{
    const struct flow_program *program = timeline->section->program;
    const struct flow_list *callers = &program->functions[function].callers;

    if (!pending_merge(return_of(timeline, function), pending))
        return;
    flow_charge(solver, callers->count);
    for (size_t i = 0; i < callers->count; i++) {
        const struct flow_site *call = &program->sites[callers->items[i]];

        if (room_holds(timeline->section, call->function))
            flow_into(timeline, flow_continuation(program, call), pending, solver);
    }
}

static bool update_block(void *context, uint32_t index, struct flow_solver *solver)
{
    struct timeline *timeline = context;
    const struct flow_program *program = timeline->section->program;
    const struct flow_block *block = &program->blocks[index];
    const struct flow_site *site = flow_site_of(program, block);
    struct pending pending = *start_of(timeline, index);

    flow_charge(solver, (block->end - block->start) / SASS_INSN_BYTES);
    for (uint32_t offset = block->start; offset < block->end; offset += SASS_INSN_BYTES) {
        if (offset % MARK_BYTES == 0)
            timeline->marks[offset / MARK_BYTES] = pending;
        pending_step(&pending, room_step_at(timeline->section, offset));
    }
    pending_rebase(&pending);
    if (site && flow_is_call(site)) {
        pass_call(timeline, site, &pending, solver);
        return true;
    }
    if (site && site->site_class == SITE_RETURN)
        pass_return(timeline, site->function, &pending, solver);
    for (uint32_t i = 0; i < block->successor_count; i++)
        flow_into(timeline, flow_successors(program, index)[i], &pending, solver);
    return true;
}

static void start_functions(struct timeline *timeline)
{
    const struct room_section *section = timeline->section;

    pending_from_elsewhere(&timeline->elsewhere, section->unit);
    for (uint32_t i = section->unit->first_function; room_holds(section, i); i++) {
        const struct flow_function *function = &section->program->functions[i];
        struct pending *start = start_of(timeline, function->first_block);

        if (!room_sees_callers(section, i))
            *start = timeline->elsewhere;
        start->before_stack = function->is_kernel;
    }
}

struct timeline *timeline_new(const struct room_section *section, struct error *error)
{
    struct timeline *timeline = array_new(1, sizeof(*timeline), error);
    const struct flow_problem problem = {
        .first_block = section->first_block,
        .block_count = section->block_count,
        .step = update_block,
        .context = timeline,
    };

    if (!timeline)
        return NULL;
    timeline->section = section;
    timeline->starts = array_new(section->block_count, sizeof(struct pending), error);
    timeline->marks =
        array_new(section->unit->code.size / MARK_BYTES + 1, sizeof(struct pending), error);
    timeline->returns = array_new(section->unit->function_count, sizeof(struct pending), error);
    if (timeline->starts && timeline->marks && timeline->returns) {
        start_functions(timeline);
        if (flow_solve(section->program, &problem, error))
            return timeline;
    }
    timeline_free(timeline);
    return NULL;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    free(timeline->starts);
    free(timeline->marks);
    free(timeline->returns);
    free(timeline);
}

static void place_cursor(struct timeline *timeline, uint32_t function, uint32_t offset)
{
    uint32_t index = flow_block_at(timeline->section->program, function, offset);
    const struct flow_block *block = &timeline->section->program->blocks[index];
    uint32_t mark = offset - offset % MARK_BYTES;

    timeline->cursor =
        mark > block->start ? timeline->marks[mark / MARK_BYTES] : *start_of(timeline, index);
    timeline->cursor_offset = mark > block->start ? mark : block->start;
    timeline->cursor_end = mark + MARK_BYTES < block->end ? mark + MARK_BYTES : block->end;
}

const struct pending *timeline_at(struct timeline *timeline, uint32_t function, uint32_t offset)
{
    if (offset < timeline->cursor_offset || offset >= timeline->cursor_end)
        place_cursor(timeline, function, offset);
    for (; timeline->cursor_offset < offset; timeline->cursor_offset += SASS_INSN_BYTES)
        pending_step(&timeline->cursor, room_step_at(timeline->section, timeline->cursor_offset));
    return &timeline->cursor;
}
