#include "flow/trace.h"

#include "flow/stages.h"
#include "sass/effects.h"
#include "sass/moves.h"

#include <search.h>

enum {
    /* Bound the work, whatever the code: a loop can move the stack pointer without end. */
    MAX_CURSORS = 1 << 14,
    MAX_STEPS = 1 << 20,
    /* A look into the tree of cursors takes about as long as this many instructions. */
    LOOKUP_STEPS = 8,
};

/* A value that is being followed, and where it is just before the instruction at `offset`. */
struct cursor {
    uint32_t offset;
    struct flow_location location;
    uint32_t frame; /* the register from which a place on the stack is measured */
};

struct trace {
    const struct flow_program *program;
    const struct flow_function *function;
    const struct flow_unit *unit;
    struct flow_origins *origins;
    void *seen; /* a search tree of cursors */
    struct cursor *pending;
    size_t cursor_count;
    size_t steps;
    uint64_t lookups;
    struct error *error;
    bool failed;
};

static struct cursor cursor_at(uint32_t offset, struct flow_location location)
{
    return (struct cursor){offset, location, SASS_SP};
}

static int compare_cursors(const void *left, const void *right)
{
    const struct cursor *a = left;
    const struct cursor *b = right;

    if (a->offset != b->offset)
        return COMPARE(a->offset, b->offset);
    if (a->frame != b->frame)
        return COMPARE(a->frame, b->frame);
    return a->location.on_stack != b->location.on_stack
               ? COMPARE(a->location.on_stack, b->location.on_stack)
               : COMPARE(a->location.where, b->location.where);
}

static void follow(struct trace *trace, struct cursor cursor)
{
    trace->lookups++;
    if (trace->failed || tfind(&cursor, &trace->seen, compare_cursors))
        return;
    if (trace->cursor_count == MAX_CURSORS) {
        trace->origins->incomplete = true;
        return;
    }

    struct cursor *copy = malloc(sizeof(*copy));
    struct cursor *slot = ARRAY_PUSH(trace->pending, trace->cursor_count, trace->error);

    if (copy)
        *copy = cursor;
    if (!copy || !slot || !tsearch(copy, &trace->seen, compare_cursors)) {
        free(copy);
        trace->failed = true;
        (void)error_no_memory(trace->error);
        return;
    }
    *slot = cursor;
}

static void add_origin(struct trace *trace, struct flow_origin origin)
{
    struct flow_origins *origins = trace->origins;

    for (size_t i = 0; i < origins->count; i++) {
        const struct flow_origin *old = &origins->items[i];

        if (old->kind == origin.kind && old->value == origin.value &&
            old->section == origin.section && old->offset == origin.offset)
            return;
    }
    if (origins->count == FLOW_MAX_ORIGINS)
        origins->incomplete = true;
    else
        origins->items[origins->count++] = origin;
}

static void add_relocated(struct trace *trace, const struct cubin_reloc *reloc)
{
    const struct cubin_symbol *symbol = &trace->program->cubin.symbols[reloc->symbol];

    if (reloc->type != CUBIN_RELOC_LOW_32 && reloc->type != CUBIN_RELOC_HIGH_32) {
        trace->origins->incomplete = true;
        return;
    }
    add_origin(trace, (struct flow_origin){
                          .kind = reloc->type == CUBIN_RELOC_LOW_32 ? FLOW_FROM_ADDRESS_LOW
                                                                    : FLOW_FROM_ADDRESS_HIGH,
                          .section = symbol->section,
                          .value = (int64_t)(symbol->entry.st_value + (uint64_t)reloc->addend),
                      });
}

static void follow_source(struct trace *trace, uint32_t offset, const struct sass_source *source)
{
    const struct cubin_reloc *reloc = cubin_reloc_within(
        &trace->program->cubin.sections[trace->unit->section], offset, SASS_INSN_BYTES);

    if (source->kind == SASS_SOURCE_REGISTER) {
        follow(trace, cursor_at(offset, flow_register(source->reg)));
    } else if (reloc) {
        add_relocated(trace, reloc);
    } else if (source->kind == SASS_SOURCE_STACK) {
        trace->origins->through_memory = true;
        follow(trace, cursor_at(offset, (struct flow_location){true, source->value}));
    } else if (source->kind == SASS_SOURCE_BANK) {
        add_origin(trace, (struct flow_origin){.kind = FLOW_FROM_BANK,
                                               .value = source->value,
                                               .bank = source->bank,
                                               .index = source->reg,
                                               .offset = offset});
    } else if (source->kind == SASS_SOURCE_CODE) {
        add_origin(trace, (struct flow_origin){.kind = FLOW_FROM_ADDRESS_LOW,
                                               .value = source->value,
                                               .section = trace->unit->section});
    } else {
        add_origin(trace, (struct flow_origin){.kind = FLOW_FROM_CONSTANT, .value = source->value});
    }
}

static bool may_write(const struct flow_function *function, uint32_t reg)
{
    return function->writes[reg / 64] >> reg % 64 & 1;
}

static bool callee_may_write(const struct trace *trace, uint32_t offset, uint32_t reg)
{
    const struct flow_program *program = trace->program;
    uint32_t index = flow_site_at(program, (struct flow_place){trace->unit->section, offset});

    if (index == FLOW_NONE || !flow_is_call(&program->sites[index]))
        return false;

    const struct flow_site *call = &program->sites[index];

    if (call->site_class != SITE_DIRECT_CALL || call->targets.count != 1)
        return true;
    return may_write(&program->functions[call->targets.items[0]], reg);
}

/* The steps move a cursor from after its instruction to before it. False if the value is new. */
static bool step_register(struct trace *trace, const struct cursor *cursor, struct sass_insn insn)
{
    const struct sass_arch *arch = trace->program->arch;
    uint32_t reg = (uint32_t)cursor->location.where;
    struct sass_source sources[2];

    if (sass_may_transfer(insn) && callee_may_write(trace, cursor->offset, reg))
        trace->origins->through_memory = true;
    if (!sass_registers_contain(sass_registers_written(arch, insn), reg))
        return true;

    size_t count = sass_sources(arch, insn, cursor->offset, reg, sources);

    if (count == 0 && !sass_writes_exactly(arch, insn, reg)) {
        trace->origins->through_memory = true;
        return true;
    }
    trace->origins->incomplete |= count == 0;
    for (size_t i = 0; i < count; i++)
        follow_source(trace, cursor->offset, &sources[i]);
    return sass_get(insn, SASS_CONDITION) != SASS_PT;
}

/* A function whose frame varies in size keeps the stack pointer in another register meanwhile. */
static bool step_stack(struct trace *trace, struct cursor *cursor, struct sass_insn insn)
{
    const struct sass_arch *arch = trace->program->arch;
    bool conditional = sass_get(insn, SASS_CONDITION) != SASS_PT;
    struct sass_source sources[2];
    uint32_t reg;
    int64_t amount;

    if (cursor->frame == SASS_SP && sass_stores_slot(insn, cursor->location.where, &reg)) {
        if (reg >= SASS_RZ)
            add_origin(trace, (struct flow_origin){.kind = FLOW_FROM_CONSTANT});
        else
            follow(trace, cursor_at(cursor->offset, flow_register(reg)));
        return conditional;
    }
    if (!sass_writes_exactly(arch, insn, cursor->frame))
        return true;
    if (!conditional && sass_adjusts_stack(insn, &amount)) {
        cursor->location.where += amount;
        return true;
    }
    if (!conditional && sass_sources(arch, insn, cursor->offset, cursor->frame, sources) == 1 &&
        sources[0].kind == SASS_SOURCE_REGISTER) {
        cursor->frame = sources[0].reg;
        return true;
    }
    trace->origins->incomplete = true;
    return false;
}

static size_t first_edge_to(const struct flow_unit *unit, uint32_t offset)
{
    size_t low = 0;
    size_t high = unit->edge_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (unit->edges[middle].to < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Walks up straight-line code, and leaves each branch into it for later. */
static void walk(struct trace *trace, struct cursor cursor)
{
    const struct flow_unit *unit = trace->unit;
    size_t edge = first_edge_to(unit, cursor.offset + 1);

    for (; trace->steps < MAX_STEPS; trace->steps++) {
        for (; edge > 0 && unit->edges[edge - 1].to == cursor.offset; edge--)
            follow(trace,
                   (struct cursor){unit->edges[edge - 1].from, cursor.location, cursor.frame});
        if (cursor.offset == trace->function->start) {
            trace->origins->incomplete |= cursor.frame != SASS_SP;
            add_origin(trace,
                       (struct flow_origin){.kind = cursor.location.on_stack ? FLOW_FROM_ENTRY_STACK
                                                                             : FLOW_FROM_ENTRY,
                                            .value = cursor.location.where});
            return;
        }
        cursor.offset -= SASS_INSN_BYTES;

        struct sass_insn insn = flow_insn(unit, cursor.offset);
        struct sass_transfer transfer =
            sass_transfer_decode(trace->program->arch, insn, cursor.offset);

        if (!sass_falls_through(&transfer) ||
            !(cursor.location.on_stack ? step_stack(trace, &cursor, insn)
                                       : step_register(trace, &cursor, insn)))
            return;
        /* Stopping at each branch lets paths that meet again be walked only once. */
        if (transfer.flow == SASS_FLOW_JUMP) {
            follow(trace, cursor);
            return;
        }
    }
    trace->origins->incomplete = true;
}

static uint64_t cost(const struct trace *trace)
{
    return trace->steps + trace->lookups * LOOKUP_STEPS;
}

bool flow_trace(struct flow_program *program, uint32_t function, uint32_t offset,
                struct flow_location location, struct flow_origins *origins, struct error *error)
{
    struct trace trace = {
        .program = program,
        .function = &program->functions[function],
        .unit = &program->units[program->functions[function].unit],
        .origins = origins,
        .error = error,
    };

    *origins = (struct flow_origins){.through_memory = location.on_stack};
    if (!location.on_stack && !may_write(trace.function, (uint32_t)location.where)) {
        add_origin(&trace, (struct flow_origin){.kind = FLOW_FROM_ENTRY, .value = location.where});
        return true;
    }
    walk(&trace, cursor_at(offset, location));
    for (size_t i = 0;
         !trace.failed && i < trace.cursor_count && cost(&trace) <= program->steps_left; i++)
        walk(&trace, trace.pending[i]);
    tdestroy(trace.seen, free);
    free(trace.pending);
    return !trace.failed && flow_spend(program, cost(&trace), error);
}
