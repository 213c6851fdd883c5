#include "flow/origins/calls.h"

enum {
    /* In the calling convention. */
    FIRST_RESULT = 4,
    FIRST_KEPT = 16,

    MAX_CAST_BYTES = 32 * SASS_INSN_BYTES,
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

/* The register that an unconditional move copies into `reg`, or SASS_NO_REGISTER. */
static uint32_t moved_from(const struct sass_arch *arch, const struct sass_instruction *instruction,
                           uint32_t reg)
{
    struct sass_meaning meaning = sass_meaning_of(arch, instruction, reg);

    return !instruction->conditional && meaning.making == SASS_SUM && !meaning.has_rest &&
                   meaning.term_count == 1 && meaning.terms[0].kind == SASS_TERM_REGISTER &&
                   meaning.terms[0].factor == 1
               ? meaning.terms[0].reg
               : SASS_NO_REGISTER;
}

/* Under -G, casts such as __cvta_generic_to_global are calls that run straight through moves. */
static bool is_handed_back(struct origin_context *context, const struct flow_function *callee,
                           uint32_t reg)
{
    const struct flow_program *program = context->program;
    const struct flow_site *exit =
        callee->site_count == 1 ? &program->sites[callee->first_site] : NULL;
    struct sass_instruction instruction;
    uint32_t source = reg;

    if (!exit || exit->site_class != SITE_RETURN || exit->transfer.conditional ||
        exit->offset - callee->start > MAX_CAST_BYTES)
        return false;
    for (uint32_t next = exit->offset; next > callee->start && source != SASS_NO_REGISTER;
         next -= SASS_INSN_BYTES) {
        uint32_t offset = next - SASS_INSN_BYTES;

        if (!origin_spend(context, 1) ||
            !sass_decode(program->arch, flow_insn(&program->units[callee->unit], offset), offset,
                         &instruction) ||
            (instruction.transfer.flow != SASS_FLOW_NEXT &&
             (instruction.transfer.flow != SASS_FLOW_JUMP || instruction.transfer.base != next)))
            return false;
        if (sass_set_has(&instruction.writes, source))
            source = moved_from(program->arch, &instruction, source);
    }
    return source == reg;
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
    if (callee && is_result && is_handed_back(context, callee, reg))
        return CALL_KEEPS;
    /* Within a section the compiler may choose any registers, and mostly saves none. */
    if (!callee || callee->unit != context->function->unit)
        return is_result ? CALL_RETURNS : CALL_KEEPS;
    if (is_result || !sass_set_has(&callee->writes, SASS_SP))
        return CALL_RETURNS;
    return is_saved(context, callee, reg) ? CALL_KEEPS : CALL_OBSCURES;
}
