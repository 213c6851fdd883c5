/* Looks a target up in the export table, as export_bucket() and export_slot() do. */
#include "patch/cfi/check.h"

#include "abi/exports.h"
#include "abi/private_param.h"

enum {
    PLACE = REPORT_ADDRESS, /* a pair, whose high half stays the table's */
    LOW = REPORT_TARGET,
    HIGH = REPORT_TARGET + 1,
    SEED = REPORT_BLOCK,
    WORD = REPORT_SITE_THREAD,
};

static uint32_t table_slot(const struct check *check)
{
    return check->rewrite->private_slot + PRIVATE_EXPORTS_OFFSET;
}

/* Turns a hash into the address of an element of an array, less the array's offset in the table. */
static void emit_index(const struct check *check, uint32_t index_bits, size_t element_bytes)
{
    struct assembler *out = check->assembler;

    emit(out, op_load_bank(WORD, table_slot(check)));
    emit(out, op_shift_right(PLACE, PLACE, 32 - index_bits));
    emit(out, op_append(PLACE, PLACE, (uint32_t)__builtin_ctzl(element_bytes), WORD));
}

static void emit_probe(const struct check *check, uint32_t tag, uint32_t found)
{
    struct assembler *out = check->assembler;
    uint32_t differs = check->rewrite->predicate;

    emit(out, op_add_number(PLACE, HIGH, tag));
    emit(out, op_multiply_add(PLACE, LOW, SEED, PLACE));
    emit(out, op_multiply_add(PLACE, PLACE, SEED, SASS_RZ));
    emit_index(check, EXPORTS_SLOT_BITS, sizeof(struct export_entry));
    emit(out, op_load_system(WORD, PLACE, offsetof(struct export_entry, low)));
    emit(out, op_compare(differs, WORD, COMPARE_NOT_EQUAL, LOW));
    emit(out, op_load_system(WORD, PLACE, offsetof(struct export_entry, high)));
    emit(out, op_combined(COMBINE_OR, op_compare(differs, WORD, COMPARE_NOT_EQUAL, HIGH)));
    emit(out, op_load_system(WORD, PLACE, offsetof(struct export_entry, tag)));
    emit(out, op_combined(COMBINE_OR, op_test(differs, WORD, COMPARE_NOT_EQUAL, tag)));
    emit_branch(out, SASS_NOT + differs, found);
}

void emit_probes(const struct check *check, uint32_t found)
{
    struct assembler *out = check->assembler;
    uint32_t absent = check->rewrite->predicate;
    uint32_t missed = new_label(out);

    emit(out, op_load_bank(PLACE, table_slot(check)));
    emit(out, op_load_bank(PLACE + 1, table_slot(check) + 4));
    emit(out, op_or(WORD, PLACE, PLACE + 1));
    emit(out, op_test(absent, WORD, COMPARE_EQUAL, 0));
    emit_branch(out, absent, missed);

    emit(out, op_set(SEED, EXPORTS_BUCKET_MULTIPLIER));
    emit(out, op_multiply_add(PLACE, LOW, SEED, SASS_RZ));
    emit_index(check, EXPORTS_BUCKET_BITS, sizeof(uint32_t));
    emit(out, op_load_system(SEED, PLACE, offsetof(struct export_table, seeds)));
    for (uint32_t i = 0; i < check->rewrite->probe_count; i++)
        emit_probe(check, export_counterpart(check->probes[i].tag), found);
    emit_label(out, missed);
}
