#include "patch/check.h"

static uint32_t path(const struct check *check, uint32_t which)
{
    return check->rewrite->path_register + which;
}

/* The last scratch register holds the predicates, and the first a uniform target. */
static void emit_prologue(const struct check *check)
{
    const struct manifest_rewrite *rewrite = check->rewrite;
    struct assembler *out = check->assembler;

    if (rewrite->predicate != MANIFEST_NONE)
        emit_wait_for_all(out);
    if (rewrite->scratch_saved) {
        emit_pause(out, SASS_LONGEST_LATENCY);
        emit(out, op_move_stack(-CHECK_STACK_BYTES));
    } else if (rewrite->predicate_saved) {
        emit_pause(out, out->arch->guard_latency);
    }
    for (uint32_t i = 0; rewrite->scratch_saved && i < rewrite->scratch_count; i++)
        emit(out, op_store_stack(i, rewrite->scratch + i));
    if (rewrite->predicate_saved)
        emit(out, op_save_predicates(rewrite->scratch + rewrite->scratch_count - 1));
    if (check->transfer.operand == SASS_OPERAND_UNIFORM)
        emit(out, op_move_uniform(rewrite->scratch, check->transfer.reg));
}

static void emit_epilogue(const struct check *check)
{
    const struct manifest_rewrite *rewrite = check->rewrite;

    if (rewrite->predicate_saved)
        emit(check->assembler,
             op_restore_predicates(rewrite->scratch + rewrite->scratch_count - 1));
    for (uint32_t i = 0; rewrite->scratch_saved && i < rewrite->scratch_count; i++)
        emit(check->assembler, op_load_stack(rewrite->scratch + i, i));
    if (rewrite->scratch_saved)
        emit(check->assembler, op_move_stack(CHECK_STACK_BYTES));
}

static void emit_push(const struct check *check, uint32_t spill)
{
    const struct manifest_rewrite *rewrite = check->rewrite;
    struct assembler *out = check->assembler;
    uint32_t state = path(check, PATH_STATE);

    if (rewrite->path_starts) {
        emit(out, op_set(state, rewrite->path_index));
        return;
    }
    emit(out, op_append_number(state, state, rewrite->path_bits, rewrite->path_index));
    if (rewrite->spill_bits) {
        emit(out, op_test(rewrite->predicate, state, COMPARE_AT_LEAST, 1U << rewrite->spill_bits));
        emit_branch(out, rewrite->predicate, spill);
    }
}

/*
 * The callee only carries its continuation to its return, and the path already names that place.
 * So the full path and the old token travel in the continuation's stead, and take no stack.
 */
static void emit_spill(const struct check *check, uint32_t resume)
{
    struct assembler *out = check->assembler;
    uint32_t link = check->rewrite->link_register;

    emit_pause(out, SASS_LONGEST_LATENCY);
    emit(out, op_move(link, path(check, PATH_STATE)));
    emit(out, op_move(link + 1, path(check, CHAIN_TOKEN)));
    emit_token(check, link);
    emit(out, op_move(path(check, CHAIN_TOKEN), path(check, PATH_STATE)));
    emit(out, op_set(path(check, PATH_STATE), 0));
    emit_branch(out, SASS_PT, resume);
}

static void emit_continuation(const struct check *check, const struct manifest_target *target)
{
    struct assembler *out = check->assembler;
    uint32_t matched = check->rewrite->predicate;
    struct sass_op low = op_when(matched, op_set(check->transfer.reg, target->offset));
    struct sass_op high = op_when(matched, op_set(check->transfer.reg + 1, 0));

    emit(out, op_test(matched, path(check, PATH_TEMPORARY), COMPARE_EQUAL, target->path_index));
    emit_with_target(check, low, high, target);
    emit_branch(out, matched, check->passed);
}

/* An empty path means that this frame's call spilled: the return's operand must be that record. */
static void emit_unspill(const struct check *check)
{
    const struct manifest_rewrite *rewrite = check->rewrite;
    struct assembler *out = check->assembler;
    uint32_t state = path(check, PATH_STATE);
    uint32_t record = check->transfer.reg;

    emit(out, op_test(rewrite->predicate, state, COMPARE_NOT_EQUAL, 0));
    emit_branch(out, rewrite->predicate, check->failed);
    emit_token(check, record);
    emit(out, op_compare(rewrite->predicate, state, COMPARE_NOT_EQUAL, path(check, CHAIN_TOKEN)));
    emit(out, op_set(state, 0));
    emit_branch(out, rewrite->predicate, check->failed);
    emit(out, op_move(state, record));
    emit(out, op_move(path(check, CHAIN_TOKEN), record + 1));
    emit(out, op_mask(path(check, PATH_TEMPORARY), record, (1U << rewrite->path_bits) - 1));
    for (size_t i = 0; i < check->site->target_count; i++)
        emit_continuation(check, &check->site->targets[i]);
}

/* A spilled record matches no call site. Only ahead of a tree is it worth testing for first. */
static void emit_chained_search(const struct check *check, uint32_t unspill)
{
    uint32_t empty = check->rewrite->predicate;

    if (!search_is_tree(check)) {
        emit_search(check, unspill);
        return;
    }
    emit(check->assembler, op_test(empty, path(check, PATH_STATE), COMPARE_EQUAL, 0));
    emit_branch(check->assembler, empty, unspill);
    emit_search(check, check->failed);
}

uint32_t emit_check(struct assembler *out, const struct manifest_site *site, uint32_t site_id)
{
    const struct manifest_rewrite *rewrite = &site->rewrite;
    struct check check = {.assembler = out, .site = site, .rewrite = rewrite, .site_id = site_id};
    bool is_return = site->site_class == SITE_RETURN;
    bool unspills = is_return && rewrite->form == FORM_CHAIN;
    uint32_t slow = new_label(out);
    uint32_t leave = new_label(out);

    check.transfer = sass_transfer_decode(out->arch, sass_load(site->window), site->offset);
    check.passed = new_label(out);
    check.failed = new_label(out);

    emit_prologue(&check);
    if (unspills)
        emit_chained_search(&check, slow);
    else if (site->outcome == OUTCOME_PROTECTED)
        emit_search(&check, check.failed);
    emit_label(out, check.passed);
    if (rewrite->form != FORM_SET && is_return)
        emit(out,
             op_shift_right(rewrite->path_register, rewrite->path_register, rewrite->path_bits));
    else if (rewrite->form != FORM_SET)
        emit_push(&check, slow);
    if (rewrite->spill_bits)
        emit_label(out, leave);
    emit_epilogue(&check);

    uint32_t moved = emit_moved(out, sass_load(site->window), site->offset);

    emit_label(out, slow);
    if (unspills)
        emit_unspill(&check);
    else if (rewrite->spill_bits)
        emit_spill(&check, leave);
    emit_label(out, check.failed);
    if (site->outcome == OUTCOME_PROTECTED)
        emit_report(&check);
    return moved;
}
