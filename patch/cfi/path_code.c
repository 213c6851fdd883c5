/* The code that keeps a call path. paths.c decides who has one, and search.c compares with it. */
#include "patch/cfi/check.h"

void emit_push(const struct check *check)
{
    const struct manifest_rewrite *rewrite = check->rewrite;
    struct assembler *out = check->assembler;
    uint32_t state = path_register(check, PATH_STATE);

    if (rewrite->path_starts) {
        emit(out, op_set(state, rewrite->path_index));
        return;
    }
    /* Testing the path as it was lets the predicate's long wait start first. */
    if (rewrite->spill_bits) {
        uint32_t room = (1U << rewrite->spill_bits) - rewrite->path_index;

        emit(out, op_test(rewrite->predicate, state, COMPARE_AT_LEAST,
                          (room + path_mask(check)) >> rewrite->path_bits));
    }
    emit(out, op_append_number(state, state, rewrite->path_bits, rewrite->path_index));
}

void emit_pop(const struct check *check)
{
    uint32_t state = path_register(check, PATH_STATE);
    uint32_t shifted = path_register(check, PATH_TEMPORARY);

    if (check->rewrite->form == FORM_KERNEL)
        return;
    emit(check->assembler, op_add_number(shifted, state, 0U - check->rewrite->path_base));
    emit(check->assembler, op_shift_right(state, shifted, check->rewrite->path_bits));
}

void emit_undo_pop(const struct check *check)
{
    if (check->rewrite->form == FORM_KERNEL)
        return;
    emit(check->assembler,
         op_add_number(path_register(check, PATH_STATE), path_register(check, PATH_TEMPORARY),
                       check->rewrite->path_base));
}

/*
 * The callee only carries its continuation to its return, and the path already names that place.
 * So the full path and the old token travel in the continuation's stead, and take no stack.
 */
void emit_spill(const struct check *check)
{
    struct assembler *out = check->assembler;
    uint32_t state = path_register(check, PATH_STATE);
    uint32_t token = path_register(check, CHAIN_TOKEN);
    uint32_t link = check->rewrite->link_register;

    emit_pause(out, SASS_LONGEST_LATENCY);
    emit(out, op_move(link, state));
    emit(out, op_move(link + 1, token));
    emit_token(check, link);
    emit(out, op_move(token, state));
    emit(out, op_set(state, 0));
}

static void emit_continuation(const struct check *check, const struct manifest_target *target)
{
    struct assembler *out = check->assembler;
    uint32_t matched = check->rewrite->predicate;
    struct sass_op low = op_when(matched, op_set(check->transfer.reg, target->offset));
    struct sass_op high = op_when(matched, op_set(check->transfer.reg + 1, 0));

    emit(out, op_test(matched, path_register(check, PATH_TEMPORARY), COMPARE_EQUAL,
                      target->path_index & path_mask(check)));
    emit_with_target(check, low, high, target);
    emit_branch(out, matched, check->passed);
}

/* An empty path means that this frame's call spilled: the return's operand must be that record. */
void emit_unspill(const struct check *check)
{
    const struct manifest_rewrite *rewrite = check->rewrite;
    struct assembler *out = check->assembler;
    uint32_t state = path_register(check, PATH_STATE);
    uint32_t token = path_register(check, CHAIN_TOKEN);
    uint32_t record = check->transfer.reg;

    emit(out, op_test(rewrite->predicate, state, COMPARE_NOT_EQUAL, 0));
    emit_branch(out, rewrite->predicate, check->failed);
    emit_token(check, record);
    emit(out, op_compare(rewrite->predicate, state, COMPARE_NOT_EQUAL, token));
    emit(out, op_set(state, 0));
    emit_branch(out, rewrite->predicate, check->failed);
    emit(out, op_move(state, record));
    emit(out, op_move(token, record + 1));
    emit(out, op_mask(path_register(check, PATH_TEMPORARY), record, path_mask(check)));
    for (size_t i = 0; i < check->site->target_count; i++) {
        if (check->site->targets[i].path_index >= rewrite->path_base)
            emit_continuation(check, &check->site->targets[i]);
    }
}
