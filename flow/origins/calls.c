#include "flow/origins/calls.h"

enum {
    /* In the calling convention. */
    FIRST_RESULT = 4,
    FIRST_KEPT = 16,

    MAX_PROLOGUE_BYTES = 256 * SASS_INSN_BYTES,
};

/* Whether the callee stores the register to its frame before it first writes it. */
static bool is_saved(struct origin_context *context, const struct flow_function *callee,
                     uint32_t reg)
{
    const struct flow_program *program = context->program;
    const struct flow_unit *unit = &program->units[callee->unit];
    struct sass_instruction instruction;

    for (uint32_t offset = callee->start;
         offset < callee->end && offset - callee->start < MAX_PROLOGUE_BYTES &&
         origin_spend(context, 1) &&
         sass_decode(program->arch, flow_insn(unit, offset), offset, &instruction);
         offset += SASS_INSN_BYTES) {
        if (sass_set_has(&instruction.reads, reg) || sass_set_has(&instruction.writes, reg))
            return flow_stores_to_stack(&instruction) && instruction.accesses[0].base == SASS_SP;
    }
    return false;
}

enum call_effect call_effect_on(struct origin_context *context, const struct flow_site *call,
                                uint32_t reg)
{
    const struct flow_function *callee =
        call->site_class == SITE_DIRECT_CALL && call->targets.count == 1
            ? &context->program->functions[call->targets.items[0]]
            : NULL;
    bool is_result = reg >= FIRST_RESULT && reg < FIRST_KEPT;

    if (callee && callee->block_count && !sass_set_has(&callee->writes, reg))
        return CALL_IGNORES;
    /* Within a section the compiler may choose any registers, and mostly saves none. */
    if (!callee || callee->unit != context->function->unit)
        return is_result ? CALL_RETURNS : CALL_KEEPS;
    if (is_result || !sass_set_has(&callee->writes, SASS_SP))
        return CALL_RETURNS;
    return is_saved(context, callee, reg) ? CALL_KEEPS : CALL_OBSCURES;
}
