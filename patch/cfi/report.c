/* What a failed check runs. Nothing that it reads from memory can let an enforced thread go on. */
#include "patch/cfi/check.h"

#include "abi/private_param.h"

enum {
    ADDRESS = REPORT_FIRST_REGISTER, /* a pair */
    TARGET = ADDRESS + 2,            /* from here, the four words of a violation record */
    BLOCK = TARGET + 2,
    SITE_THREAD,
};

/* A check that has borrowed registers is in its frame already. */
static bool needs_frame(const struct manifest_rewrite *rewrite)
{
    return rewrite->resumable && !rewrite->scratch_saved;
}

static void load_record_address(const struct check *check)
{
    uint32_t slot = check->rewrite->private_slot + (uint32_t)offsetof(struct private_param, record);

    emit(check->assembler, op_load_bank(ADDRESS, slot));
    emit(check->assembler, op_load_bank(ADDRESS + 1, slot + 4));
}

/* x + width * (y + height * z), with the address registers as temporaries. */
static void emit_linear_index(struct assembler *out, uint32_t to, enum sass_special x,
                              uint32_t sizes_slot)
{
    emit(out, op_read_special(to, x + 2));
    for (uint32_t axis = 2; axis-- > 0;) {
        emit(out, op_load_bank(ADDRESS, sizes_slot + 4 * axis));
        emit(out, op_read_special(ADDRESS + 1, x + axis));
        emit(out, op_multiply_add(to, to, ADDRESS, ADDRESS + 1));
    }
}

static void emit_record(const struct check *check)
{
    struct assembler *out = check->assembler;
    uint32_t skip = check->rewrite->predicate;
    uint32_t done = new_label(out);

    for (uint32_t half = 0; half < 2; half++)
        emit(out, check->transfer.operand == SASS_OPERAND_UNIFORM
                      ? op_move_uniform(TARGET + half, check->transfer.reg + half)
                      : op_move(TARGET + half, check->transfer.reg + half));
    load_record_address(check);
    emit(out, op_or(BLOCK, ADDRESS, ADDRESS + 1));
    emit(out, op_test(skip, BLOCK, COMPARE_EQUAL, 0));
    emit_branch(out, skip, done);
    emit(out, op_load_system(BLOCK, ADDRESS, offsetof(struct violation_record, site_thread)));
    emit(out, op_test(skip, BLOCK, COMPARE_NOT_EQUAL, 0));
    emit_branch(out, skip, done);

    emit_linear_index(out, BLOCK, SPECIAL_BLOCK_X, out->arch->grid_size_slot);
    emit_linear_index(out, SITE_THREAD, SPECIAL_THREAD_X, out->arch->block_size_slot);
    emit(out,
         op_add_number(SITE_THREAD, SITE_THREAD, (check->site_id + 1) << VIOLATION_THREAD_BITS));
    load_record_address(check);
    emit(out, op_store_system(ADDRESS, TARGET));
    emit(out, op_plain(OP_FENCE));
    emit(out, op_plain(OP_ERROR_BARRIER));
    emit_label(out, done);
}

static void emit_resume(const struct check *check, uint32_t trap)
{
    struct assembler *out = check->assembler;
    uint32_t enforced = check->rewrite->predicate;

    emit(out,
         op_load_bank(BLOCK, check->rewrite->private_slot + offsetof(struct private_param, mode)));
    emit(out, op_test(enforced, BLOCK, COMPARE_NOT_EQUAL, PRIVATE_MODE_CONTINUE));
    emit_branch(out, enforced, trap);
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

    if (rewrite->private_slot != MANIFEST_NONE) {
        emit_pause(out, SASS_LONGEST_LATENCY);
        if (needs_frame(rewrite))
            emit(out, op_move_stack(-CHECK_STACK_BYTES));
        for (uint32_t i = 0; rewrite->resumable && i < REPORT_REGISTER_COUNT; i++)
            emit(out, op_store_stack(CHECK_MAX_SCRATCH + i, REPORT_FIRST_REGISTER + i));
        emit_record(check);
    }
    if (rewrite->resumable)
        emit_resume(check, trap);
    /* A debugger can step over a trap, and would otherwise run into the next site's check. */
    emit_label(out, trap);
    emit(out, op_plain(OP_TRAP));
    emit_branch(out, SASS_PT, trap);
}
