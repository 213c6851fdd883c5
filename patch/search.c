/*
 * Compares a target with a site's set, which lies in the comparisons' immediates. Lanes branch only
 * on the target, so those that would have stayed together still do.
 */
#include "patch/check.h"

enum {
    /* One more level of the tree costs about as much as four comparisons. */
    LEAF_TARGETS = 8,
};

/* What the tree branches on. Either way the site's targets are in its order. */
enum key {
    KEY_NONE,     /* addresses, whose order only the driver knows */
    KEY_OFFSET,   /* the target itself */
    KEY_INDEX,    /* the path's newest index */
    KEY_COMBINED, /* the target with that index appended, so that one comparison tests both */
};

static enum key choose_key(const struct check *check)
{
    const struct manifest_site *site = check->site;

    if (site->site_class != SITE_RETURN || check->rewrite->form == FORM_SET)
        return check->transfer.absolute ? KEY_NONE : KEY_OFFSET;
    if (check->transfer.absolute || site->target_count == 0 ||
        site->targets[site->target_count - 1].offset >> (32 - check->rewrite->path_bits))
        return KEY_INDEX;
    return KEY_COMBINED;
}

static uint32_t low_register(const struct check *check)
{
    return check->transfer.operand == SASS_OPERAND_UNIFORM ? check->rewrite->scratch
                                                           : check->transfer.reg;
}

static uint32_t key_register(const struct check *check, enum key key)
{
    return key == KEY_OFFSET ? low_register(check) : check->rewrite->path_register + PATH_TEMPORARY;
}

static uint32_t key_value(const struct check *check, enum key key, size_t index)
{
    const struct manifest_target *target = &check->site->targets[index];

    if (key == KEY_COMBINED)
        return target->offset << check->rewrite->path_bits | target->path_index;
    return key == KEY_INDEX ? target->path_index : target->offset;
}

static size_t leaf_targets(const struct check *check, enum key key)
{
    if (key == KEY_NONE)
        return check->site->target_count;
    return key == KEY_INDEX ? 1 : LEAF_TARGETS;
}

bool search_is_tree(const struct check *check)
{
    return check->site->target_count > leaf_targets(check, choose_key(check));
}

/* The two kinds of comparison leave the predicate true on a match. */
static void compare_keys(const struct check *check, enum key key, size_t first, size_t end)
{
    struct assembler *out = check->assembler;
    uint32_t match = check->rewrite->predicate;
    uint32_t high = check->transfer.reg + 1;

    for (size_t i = first; i < end; i++) {
        struct sass_op test =
            op_test(match, key_register(check, key), COMPARE_EQUAL, key_value(check, key, i));

        emit(out, i == first ? test : op_combined(COMBINE_OR, test));
    }
    if (key == KEY_COMBINED)
        emit(out, op_combined(COMBINE_AND, op_test(match, low_register(check), COMPARE_LESS,
                                                   1U << (32 - check->rewrite->path_bits))));
    emit(out, op_combined(COMBINE_AND, check->transfer.operand == SASS_OPERAND_UNIFORM
                                           ? op_test_uniform(match, SASS_RZ, COMPARE_EQUAL, high)
                                           : op_test(match, high, COMPARE_EQUAL, 0)));
}

void emit_with_target(const struct check *check, struct sass_op low, struct sass_op high,
                      const struct manifest_target *target)
{
    if (check->transfer.absolute) {
        emit_with_address(check->assembler, low, false, target->section, target->offset);
        emit_with_address(check->assembler, high, true, target->section, target->offset);
    } else {
        emit(check->assembler, low);
        emit(check->assembler, high);
    }
}

static void compare_target(const struct check *check, enum key key, size_t index)
{
    const struct manifest_target *target = &check->site->targets[index];
    struct assembler *out = check->assembler;
    uint32_t match = check->rewrite->predicate;
    struct sass_op low = op_test(match, check->transfer.reg, COMPARE_EQUAL, target->offset);
    struct sass_op high =
        op_combined(COMBINE_AND, op_test(match, check->transfer.reg + 1, COMPARE_EQUAL, 0));

    emit_with_target(check, low, high, target);
    if (key == KEY_INDEX)
        emit(out, op_combined(COMBINE_AND, op_test(match, key_register(check, key), COMPARE_EQUAL,
                                                   target->path_index)));
}

static void emit_leaf(const struct check *check, enum key key, size_t first, size_t end,
                      uint32_t miss)
{
    uint32_t match = check->rewrite->predicate;

    if (key == KEY_OFFSET || key == KEY_COMBINED) {
        compare_keys(check, key, first, end);
    } else {
        for (size_t i = first; i < end; i++) {
            if (i > first)
                emit_branch(check->assembler, match, check->passed);
            compare_target(check, key, i);
        }
    }
    if (end == check->site->target_count) {
        emit_branch(check->assembler, match + SASS_NOT, miss);
        return;
    }
    emit_branch(check->assembler, match, check->passed);
    emit_branch(check->assembler, SASS_PT, miss);
}

static void emit_tree(const struct check *check, enum key key, size_t first, size_t end,
                      uint32_t miss)
{
    struct assembler *out = check->assembler;
    uint32_t above = check->rewrite->predicate;

    if (end - first <= leaf_targets(check, key)) {
        emit_leaf(check, key, first, end, miss);
        return;
    }

    size_t middle = first + (end - first) / 2;
    uint32_t upper = new_label(out);

    emit(out,
         op_test(above, key_register(check, key), COMPARE_AT_LEAST, key_value(check, key, middle)));
    emit_branch(out, above, upper);
    emit_tree(check, key, first, middle, miss);
    emit_label(out, upper);
    emit_tree(check, key, middle, end, miss);
}

void emit_search(const struct check *check, uint32_t miss)
{
    const struct manifest_rewrite *rewrite = check->rewrite;
    enum key key = choose_key(check);
    uint32_t reg = key_register(check, key);

    if (check->site->target_count == 0) {
        emit_branch(check->assembler, SASS_PT, miss);
        return;
    }
    if (key == KEY_INDEX || key == KEY_COMBINED)
        emit(check->assembler,
             op_mask(reg, rewrite->path_register, (1U << rewrite->path_bits) - 1));
    if (key == KEY_COMBINED)
        emit(check->assembler, op_append(reg, low_register(check), rewrite->path_bits, reg));
    emit_tree(check, key, 0, check->site->target_count, miss);
}
