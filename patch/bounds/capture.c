/* Inline code that gives a shadow its object, or the pointer by which the judge will find it. */
#include "patch/bounds/check.h"

static struct sass_op copy_of(uint32_t to, uint32_t number)
{
    return number >= SASS_UR0 ? op_move_uniform(to, number - SASS_UR0) : op_move(to, number);
}

/* Returns the pair that holds the shadow's start, or its end if `field` says so. */
static uint32_t fetch(struct assembler *out, const struct capture_code *code, uint32_t field)
{
    const struct flow_capture *capture = &code->capture;
    struct sass_op from_bank = op_load_bank_pair(code->pair, SASS_RZ, capture->low);

    if (capture->kind == FLOW_CAPTURE_SUM) {
        emit(out, op_load_bank_pair(code->pair, SASS_RZ, code->slot + field));
    } else if (capture->kind == FLOW_CAPTURE_SHADOW) {
        emit(out,
             op_load_below(code->pair, code->frame.reg, bounds_shadow_depth(capture->low) - field));
    } else if (capture->kind == FLOW_CAPTURE_NOTHING || field) {
        return SASS_RZ;
    } else if (capture->kind == FLOW_CAPTURE_BANK) {
        from_bank.bank = capture->high;
        emit(out, from_bank);
    } else if (code->pair == MANIFEST_NONE) {
        return capture->low;
    } else {
        emit(out, copy_of(code->pair, capture->low));
        emit(out, copy_of(code->pair + 1, capture->high));
    }
    return code->pair;
}

void emit_capture(struct assembler *out, void *context)
{
    const struct capture_code *code = context;
    uint32_t frame = code->frame.reg;

    emit_await(out, code->wait.scoreboards, code->wait.cycles);
    if (code->keeper != MANIFEST_NONE)
        emit(out, op_select(code->keeper, code->condition, SASS_RZ, 1));
    if (code->capture.uniform_condition)
        emit(out, SASS_OP(OP_FROM_UNIFORM_PREDICATE, .predicate_dst = code->condition,
                          .value = code->capture.condition));
    emit_frame(out, code->frame);
    if (code->borrows)
        emit(out, op_store_below(frame, BOUNDS_DEPTH_WINDOW, code->pair));
    if (code->capture.if_empty) {
        emit(out, op_load_below(code->pair, frame, bounds_shadow_depth(code->capture.shadow)));
        if (code->capture.or_unknown)
            emit(out, op_append(code->pair + 1, code->pair + 1, BOUNDS_UNKNOWN_SHIFT, SASS_RZ));
        emit(out, op_test(code->condition, code->pair + 1, COMPARE_EQUAL, 0));
    }
    for (uint32_t field = 0; field < sizeof(struct bounds_range); field += 8) {
        uint32_t pair = fetch(out, code, field);

        emit(out, op_when(code->condition,
                          op_store_below(frame, bounds_shadow_depth(code->capture.shadow) - field,
                                         pair)));
    }
    if (code->borrows)
        emit(out, op_load_below(code->pair, frame, BOUNDS_DEPTH_WINDOW));
    if (code->keeper != MANIFEST_NONE)
        emit(out, op_test(code->condition, code->keeper, COMPARE_EQUAL, 0));
}
