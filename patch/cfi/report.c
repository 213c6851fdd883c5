/* What a failed check runs. Nothing that a kernel can write lets an enforced thread go on. */
#include "patch/cfi/check.h"

#include "abi/private_param.h"

/* A check that has borrowed registers is in its frame already. */
static bool needs_frame(const struct manifest_rewrite *rewrite)
{
    return rewrite->resumable && !rewrite->scratch_saved;
}

static void load_record_address(const struct check *check)
{
    uint32_t slot = check->rewrite->private_slot + (uint32_t)offsetof(struct private_param, record);

    emit(check->assembler, op_load_bank(REPORT_ADDRESS, slot));
    emit(check->assembler, op_load_bank(REPORT_ADDRESS + 1, slot + 4));
}

/* x + width * (y + height * z), with the address registers as temporaries. */
static void emit_linear_index(struct assembler *out, uint32_t to, enum sass_special x,
                              uint32_t sizes_slot)
{
    emit(out, op_read_special(to, x + 2));
    for (uint32_t axis = 2; axis-- > 0;) {
        emit(out, op_load_bank(REPORT_ADDRESS, sizes_slot + 4 * axis));
        emit(out, op_read_special(REPORT_ADDRESS + 1, x + axis));
        emit(out, op_multiply_add(to, to, REPORT_ADDRESS, REPORT_ADDRESS + 1));
    }
}

static void emit_copy_of_target(const struct check *check)
{
    struct assembler *out = check->assembler;

    for (uint32_t half = 0; half < 2; half++)
        emit(out, check->transfer.operand == SASS_OPERAND_UNIFORM
                      ? op_move_uniform(REPORT_TARGET + half, check->transfer.reg + half)
                      : op_move(REPORT_TARGET + half, check->transfer.reg + half));
}

static void emit_record(const struct check *check)
{
    struct assembler *out = check->assembler;
    uint32_t skip = check->rewrite->predicate;
    uint32_t done = new_label(out);

    load_record_address(check);
    emit(out, op_or(REPORT_BLOCK, REPORT_ADDRESS, REPORT_ADDRESS + 1));
    emit(out, op_test(skip, REPORT_BLOCK, COMPARE_EQUAL, 0));
    emit_branch(out, skip, done);
    emit(out, op_load_system(REPORT_BLOCK, REPORT_ADDRESS,
                             offsetof(struct violation_record, site_thread)));
    emit(out, op_test(skip, REPORT_BLOCK, COMPARE_NOT_EQUAL, 0));
    emit_branch(out, skip, done);

    emit_linear_index(out, REPORT_BLOCK, SPECIAL_BLOCK_X, out->arch->grid_size_slot);
    emit_linear_index(out, REPORT_SITE_THREAD, SPECIAL_THREAD_X, out->arch->block_size_slot);
    emit(out, op_add_number(REPORT_SITE_THREAD, REPORT_SITE_THREAD,
                            (check->site_number + 1) << VIOLATION_THREAD_BITS));
    load_record_address(check);
    emit(out, op_store_system(REPORT_ADDRESS, REPORT_TARGET));
    emit(out, op_plain(OP_FENCE));
    emit(out, op_plain(OP_ERROR_BARRIER));
    emit_label(out, done);
}

static void emit_resume(const struct check *check, uint32_t trap, uint32_t restore)
{
    struct assembler *out = check->assembler;
    uint32_t enforced = check->rewrite->predicate;

    emit(out, op_load_bank(REPORT_BLOCK,
                           check->rewrite->private_slot + offsetof(struct private_param, mode)));
    emit(out, op_test(enforced, REPORT_BLOCK, COMPARE_NOT_EQUAL, PRIVATE_MODE_CONTINUE));
    emit_branch(out, enforced, trap);
    emit_label(out, restore);
    for (uint32_t i = 0; i < REPORT_REGISTER_COUNT; i++)
        emit(out, op_load_stack(REPORT_FIRST_REGISTER + i, CHECK_MAX_SCRATCH + i));
    if (needs_frame(check->rewrite))
        emit(out, op_move_stack(CHECK_STACK_BYTES));
    emit_branch(out, SASS_PT, check->passed);
}

void emit_report(const struct check *check)
{
    const struct manifest_rewrite *rewrite = check->rewrite;
    struct assembler *out = check->assembler;
    uint32_t trap = new_label(out);
    uint32_t restore = new_label(out);

    if (rewrite->private_slot != MANIFEST_NONE) {
        emit_pause(out, SASS_LONGEST_LATENCY);
        if (needs_frame(rewrite))
            emit(out, op_move_stack(-CHECK_STACK_BYTES));
        for (uint32_t i = 0; rewrite->resumable && i < REPORT_REGISTER_COUNT; i++)
            emit(out, op_store_stack(CHECK_MAX_SCRATCH + i, REPORT_FIRST_REGISTER + i));
        emit_copy_of_target(check);
        if (check->probes)
            emit_probes(check, restore);
        emit_record(check);
    }
    if (rewrite->resumable)
        emit_resume(check, trap, restore);
    /* A debugger can step over a trap, and would otherwise run into the next site's check. */
    emit_label(out, trap);
    emit(out, op_plain(OP_TRAP));
    emit_branch(out, SASS_PT, trap);
}
