/* Sums up what the instructions of each function and unit do. */
#include "flow/stages.h"

#include "sass/effects.h"
#include "sass/moves.h"

enum {
    /* Past this many rounds, functions whose callees still change are taken to write everything. */
    MAX_ROUNDS = 64,
};

struct stack_use {
    bool started;
    bool has_frames;
    bool computed;
};

static void scan_function(struct flow_program *program, struct flow_function *function,
                          struct stack_use *stack)
{
    struct flow_unit *unit = &program->units[function->unit];

    for (uint32_t offset = function->start; offset < function->end; offset += SASS_INSN_BYTES) {
        struct sass_insn insn = flow_insn(unit, offset);
        struct sass_registers written = sass_registers_written(program->arch, insn);
        int64_t amount;

        for (uint32_t reg = written.first; reg < written.first + written.count; reg++)
            function->writes[reg / 64] |= UINT64_C(1) << reg % 64;
        unit->synchronisation |= sass_synchronisation(insn);
        if (written.first != SASS_SP || written.count == 0)
            continue;
        if (sass_starts_stack(program->arch, insn))
            stack->started = true;
        else if (sass_adjusts_stack(insn, &amount))
            stack->has_frames |= amount < 0;
        else
            stack->computed = true;
    }
}

static void scan_unit(struct flow_program *program, struct flow_unit *unit)
{
    struct stack_use stack = {0};

    for (uint32_t i = 0; i < unit->function_count; i++)
        scan_function(program, &program->functions[unit->first_function + i], &stack);
    /* Hand-scheduled kernels have no stack, and use R1 like any other register. */
    unit->has_stack = !unit->meta->is_kernel ||
                      (stack.started && unit->meta->stack_position &&
                       (!stack.computed || stack.has_frames || unit->meta->stack_bytes > 0));
}

static bool add_callee_writes(struct flow_program *program, const struct flow_site *call,
                              bool give_up)
{
    uint64_t *writes = program->functions[call->function].writes;
    bool known = !give_up && call->site_class == SITE_DIRECT_CALL && call->targets.count == 1;
    bool changed = false;

    for (size_t i = 0; i < ARRAY_LENGTH(program->functions->writes); i++) {
        uint64_t added = known ? program->functions[call->targets.items[0]].writes[i] : UINT64_MAX;

        changed |= (added & ~writes[i]) != 0;
        writes[i] |= added;
    }
    return changed;
}

void flow_find_effects(struct flow_program *program)
{
    bool changed = true;

    for (size_t i = 0; i < program->unit_count; i++) {
        if (program->units[i].site_count || !program->units[i].meta->is_kernel)
            scan_unit(program, &program->units[i]);
    }
    for (unsigned round = 0; changed; round++) {
        changed = false;
        for (size_t i = program->site_count; i-- > 0;) {
            if (flow_is_call(&program->sites[i]))
                changed |= add_callee_writes(program, &program->sites[i], round >= MAX_ROUNDS);
        }
    }
}
