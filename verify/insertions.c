/*
 * An insertion must do nothing: it writes no register, sets no scoreboard, and comes to its anchor.
 * The program's instructions keep their stalls and waits, so it can only make those longer.
 */
#include "verify/insertions.h"

enum {
    MAX_STEPS = 64,
};

/* What has passed since the anchor would have started. */
struct elapsed {
    uint32_t cycles;
    uint32_t scoreboards;
};

static const char *check_read(const struct verifier *verifier, const struct flow_function *function,
                              uint32_t anchor, uint32_t reg, struct elapsed elapsed)
{
    struct sass_insn insn = flow_insn(&verifier->program.units[function->unit], anchor);
    struct sass_instruction instruction;

    if (reg == SASS_RZ)
        return NULL;
    if (!sass_decode(verifier->program.arch, insn, anchor, &instruction) ||
        !sass_set_has(&instruction.reads, reg))
        return "inserted code reads a register that its anchor does not";
    if (elapsed.cycles < flow_slot_at(&verifier->survey, function->unit, anchor)->lag ||
        sass_get(insn, SASS_WAIT_MASK) & ~elapsed.scoreboards)
        return "inserted code reads a register that may not be ready";
    return NULL;
}

static bool only_reads(const struct sass_op *op)
{
    return op->kind == OP_COMPARE_IMMEDIATE && op->predicate_dst == SASS_PT &&
           op->predicate_src == SASS_PT && op->comparison == COMPARE_NOT_EQUAL;
}

const char *verify_insertion(const struct verifier *verifier, const struct flow_function *function,
                             uint32_t anchor)
{
    uint32_t section = verifier->program.units[function->unit].section;
    const struct code_place *place = code_map_at(&verifier->maps[section], anchor);
    struct elapsed elapsed = {0};
    uint32_t at = place->start;

    for (size_t step = 0; at != place->own; step++) {
        struct sass_insn insn;
        struct sass_op op;

        if (step == MAX_STEPS || ((at < place->start || at > place->own) &&
                                  at < verify_outlying_start(verifier, section)))
            return "inserted code does not come to its anchor";
        if (!verify_read_op(verifier, section, at, &insn, &op) ||
            cubin_reloc_within(&verifier->patched.sections[section], at, SASS_INSN_BYTES) ||
            (op.kind != OP_NOP && op.kind != OP_BRANCH && !only_reads(&op)))
            return "inserted code has an effect";
        elapsed.scoreboards |= sass_get(insn, SASS_WAIT_MASK);

        const char *fault =
            only_reads(&op) ? check_read(verifier, function, anchor, op.a, elapsed) : NULL;

        if (fault)
            return fault;
        elapsed.cycles += sass_get(insn, SASS_STALL);
        at = op.kind == OP_BRANCH ? op.value : at + SASS_INSN_BYTES;
    }
    return NULL;
}
