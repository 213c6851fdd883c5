#include "patch/insertions.h"

struct insertion_code {
    uint32_t address; /* a register that the anchor reads, or RZ */
    uint32_t cold;
    uint32_t back;
};

static void emit_nop(struct assembler *out, void *context)
{
    (void)context;
    emit(out, op_plain(OP_NOP));
}

static void emit_read(struct assembler *out, void *context)
{
    const struct insertion_code *code = context;

    emit_await_anchor(out);
    emit(out, op_test(SASS_PT, code->address, COMPARE_NOT_EQUAL, 0));
}

static void emit_departure(struct assembler *out, void *context)
{
    struct insertion_code *code = context;

    code->cold = new_label(out);
    code->back = new_label(out);
    emit_branch(out, SASS_PT, code->cold);
    emit_label(out, code->back);
}

static void emit_return(struct assembler *out, void *context)
{
    const struct insertion_code *code = context;

    emit_label(out, code->cold);
    emit_branch(out, SASS_PT, code->back);
}

static uint32_t address_register(const struct sass_arch *arch, struct sass_insn insn)
{
    struct sass_instruction instruction;

    return sass_decode(arch, insn, 0, &instruction) && instruction.accesses[0].base < SASS_RZ
               ? instruction.accesses[0].base
               : SASS_RZ;
}

bool add_insertions(const struct flow_survey *survey, const struct manifest_move *move,
                    struct edit_list *edits, struct error *error)
{
    static void (*const emitters[INSERT_COUNT])(struct assembler *, void *) = {
        [INSERT_NOP] = emit_nop, [INSERT_READ] = emit_read, [INSERT_DETOUR] = emit_departure};
    const struct flow_program *program = survey->program;
    uint32_t index = flow_function_at(program, (struct flow_place){move->section, move->offset});

    if (index == FLOW_NONE)
        return error_set(error, REASON_PATCH_FAILED, "no function starts at %#x", move->offset);

    const struct flow_function *function = &program->functions[index];
    struct edit *edit = edit_list_add(edits, function->start, 0, error);

    if (!edit)
        return false;
    edit->moves = true;
    for (uint32_t offset = function->start; offset < function->end; offset += SASS_INSN_BYTES) {
        const struct flow_slot *slot = flow_slot_at(survey, function->unit, offset);

        if (!(slot->spaces & move->spaces) || slot->marks & FLOW_SLOT_SEALED)
            continue;
        edit = edit_list_add(edits, offset, sizeof(struct insertion_code), error);
        if (!edit)
            return false;
        edit->emit_inline = emitters[move->insertion];
        edit->emit_cold = move->insertion == INSERT_DETOUR ? emit_return : NULL;
        ((struct insertion_code *)edit->context)->address =
            address_register(program->arch, flow_insn(&program->units[function->unit], offset));
    }
    return true;
}
