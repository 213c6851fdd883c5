/*
 * Compares a target with a site's set, which lies in the code itself: in immediates, or in a table
 * of branches. Lanes that have the same target take the same branches, and so stay together.
 */
#include "patch/cfi/check.h"

enum {
    /* Past this many branches in a row, one more level of the tree costs less. */
    MAX_LEAF_TARGETS = 4,
    /* A table has a slot for every instruction from its first target to its last. */
    MAX_SLOTS_PER_TARGET = 16,
    MAX_TABLE_TARGETS = 4096,
    /* In the order of a return's targets, the calls that start a path come last. */
    KEY_STARTS_PATH = 1 << PATH_MAX_INDEX_BITS,
};

/* A target, and what the tree sorts it by: its offset or, with a path, its index. */
struct entry {
    uint32_t key;
    const struct manifest_target *target;
};

struct search {
    const struct check *check;
    struct entry *entries;
    uint32_t predicates[MAX_LEAF_TARGETS];
    size_t leaf_targets;
    uint32_t miss;
};

static size_t list_predicates(const struct manifest_rewrite *rewrite,
                              uint32_t predicates[MAX_LEAF_TARGETS])
{
    size_t count = 0;

    predicates[count++] = rewrite->predicate;
    for (uint32_t i = 0; i < SASS_PT && count < MAX_LEAF_TARGETS; i++) {
        if (rewrite->spare_predicates >> i & 1)
            predicates[count++] = i;
    }
    return count;
}

bool search_is_tree(const struct check *check)
{
    uint32_t predicates[MAX_LEAF_TARGETS];

    /* Only the driver knows the order of addresses. */
    return (check->keyed || !check->transfer.absolute) &&
           check->site->target_count > list_predicates(check->rewrite, predicates);
}

static uint32_t low_register(const struct check *check)
{
    return check->transfer.operand == SASS_OPERAND_UNIFORM ? check->rewrite->scratch
                                                           : check->transfer.reg;
}

static uint32_t key_register(const struct check *check, uint32_t key)
{
    if (!check->keyed)
        return low_register(check);
    return path_register(check, key & KEY_STARTS_PATH ? PATH_STATE : PATH_TEMPORARY);
}

static uint32_t key_value(const struct check *check, uint32_t key)
{
    return check->keyed ? key % KEY_STARTS_PATH : key;
}

/* Sets each entry's predicate unless the path's newest call is that entry's. */
static void compare_path(const struct search *search, const struct entry *entries, size_t count)
{
    const struct check *check = search->check;
    uint32_t state = path_register(check, PATH_STATE);

    for (size_t i = 0; i < count; i++) {
        emit(check->assembler,
             entries[i].key & KEY_STARTS_PATH
                 ? op_test(search->predicates[i], state, COMPARE_NOT_EQUAL,
                           key_value(check, entries[i].key))
                 : op_test(search->predicates[i], state, COMPARE_LESS, check->rewrite->path_base));
    }
    for (size_t i = 0; path_mask(check) && i < count && !(entries[i].key & KEY_STARTS_PATH); i++) {
        emit(check->assembler, op_combined(COMBINE_OR, op_test(search->predicates[i],
                                                               path_register(check, PATH_TEMPORARY),
                                                               COMPARE_NOT_EQUAL, entries[i].key)));
    }
}

/* Sets the predicate unless the operand is the target. What the path has set stays set. */
static void compare_operand(const struct check *check, uint32_t differs,
                            const struct manifest_target *target)
{
    uint32_t pair = check->transfer.reg;
    bool uniform = check->transfer.operand == SASS_OPERAND_UNIFORM;
    bool one_step = !uniform && !check->transfer.absolute;
    struct sass_op low =
        one_step ? op_differs(differs, pair, target->offset)
                 : op_test(differs, low_register(check), COMPARE_NOT_EQUAL, target->offset);
    struct sass_op high = uniform ? op_test_uniform(differs, SASS_RZ, COMPARE_NOT_EQUAL, pair + 1)
                                  : op_test(differs, pair + 1, COMPARE_NOT_EQUAL, 0);

    if (check->keyed)
        low = op_combined(COMBINE_OR, low);
    if (one_step)
        emit(check->assembler, low);
    else
        emit_with_target(check, low, op_combined(COMBINE_OR, high), target);
}

/*
 * A branch waits long for its predicate, so each target has its own, and they wait together. With
 * `ends` false, a miss goes on to the code that follows.
 */
static void emit_leaf(const struct search *search, const struct entry *entries, size_t count,
                      bool ends)
{
    const struct check *check = search->check;
    struct assembler *out = check->assembler;
    bool last = entries + count == search->entries + check->site->target_count;

    if (check->keyed)
        compare_path(search, entries, count);
    for (size_t i = 0; i < count; i++)
        compare_operand(check, search->predicates[i], entries[i].target);
    if (check->keyed && check->direct)
        emit_pop(check);
    for (size_t i = 0; i < count; i++) {
        uint32_t differs = search->predicates[i];

        if (check->direct) {
            emit_direct(check, SASS_NOT + differs, entries[i].target);
        } else if (last && i + 1 == count) {
            emit_branch(out, differs, search->miss);
            return;
        } else {
            emit_branch(out, SASS_NOT + differs, check->passed);
        }
    }
    if (check->keyed && check->direct)
        emit_undo_pop(check);
    if (ends)
        emit_branch(out, SASS_PT, search->miss);
}

static bool suits_a_table(const struct check *check, const struct entry *entries, size_t count)
{
    return check->direct && !check->keyed && !check->transfer.absolute &&
           check->transfer.operand == SASS_OPERAND_REGISTER && count > MAX_LEAF_TARGETS &&
           check->site->target_count <= MAX_TABLE_TARGETS &&
           (entries[count - 1].key - entries[0].key) / SASS_INSN_BYTES <
               count * MAX_SLOTS_PER_TARGET;
}

static void emit_table(const struct search *search, const struct entry *entries, size_t count)
{
    const struct check *check = search->check;
    struct assembler *out = check->assembler;
    uint32_t outside = check->rewrite->predicate;
    uint32_t pair = check->transfer.reg;
    uint32_t first = entries[0].key;
    uint32_t end = entries[count - 1].key + SASS_INSN_BYTES;
    uint32_t table = new_label(out);

    emit(out, op_overlaps(outside, pair, SASS_INSN_BYTES - 1));
    emit(out, op_combined(COMBINE_OR, op_test(outside, pair, COMPARE_LESS, first)));
    emit(out, op_combined(COMBINE_OR, op_test(outside, pair, COMPARE_AT_LEAST, end)));
    emit_indexed_branch(out, SASS_NOT + outside, pair, table, first);
    emit_branch(out, SASS_PT, search->miss);
    emit_label(out, table);
    for (uint32_t offset = first; offset < end; offset += SASS_INSN_BYTES) {
        if (offset == entries->key)
            emit_direct(check, SASS_PT, entries++->target);
        else
            emit_branch(out, SASS_PT, search->miss);
    }
}

/* Sets the check's predicate for the upper part of the entries, and returns where that begins. */
static size_t emit_split(const struct check *check, const struct entry *entries, size_t count)
{
    uint32_t upper = check->rewrite->predicate;
    size_t middle = count / 2;

    if (check->keyed && (entries[0].key ^ entries[count - 1].key) & KEY_STARTS_PATH) {
        emit(check->assembler, op_test(upper, path_register(check, PATH_STATE), COMPARE_LESS,
                                       check->rewrite->path_base));
        for (middle = 0; !(entries[middle].key & KEY_STARTS_PATH);)
            middle++;
    } else {
        emit(check->assembler, op_test(upper, key_register(check, entries[middle].key),
                                       COMPARE_AT_LEAST, key_value(check, entries[middle].key)));
    }
    return middle;
}

static void emit_tree(const struct search *search, const struct entry *entries, size_t count)
{
    struct assembler *out = search->check->assembler;

    if (count <= search->leaf_targets) {
        emit_leaf(search, entries, count, true);
    } else if (suits_a_table(search->check, entries, count)) {
        emit_table(search, entries, count);
    } else {
        size_t middle = emit_split(search->check, entries, count);
        uint32_t upper = new_label(out);

        emit_branch(out, search->check->rewrite->predicate, upper);
        emit_tree(search, entries, middle);
        emit_label(out, upper);
        emit_tree(search, entries + middle, count - middle);
    }
}

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(((const struct entry *)left)->key, ((const struct entry *)right)->key);
}

static void list_entries(const struct check *check, struct entry *entries)
{
    for (size_t i = 0; i < check->site->target_count; i++) {
        const struct manifest_target *target = &check->site->targets[i];
        uint32_t index = target->path_index;
        uint32_t key =
            index < check->rewrite->path_base ? KEY_STARTS_PATH + index : index & path_mask(check);

        entries[i] = (struct entry){check->keyed ? key : target->offset, target};
    }
    if (check->keyed)
        ARRAY_SORT(entries, check->site->target_count, compare_entries);
}

void emit_search(const struct check *check, uint32_t miss)
{
    struct assembler *out = check->assembler;
    size_t count = check->site->target_count;
    struct search search = {.check = check, .miss = miss};

    if (count == 0 || out->failed) {
        emit_branch(out, SASS_PT, miss);
        return;
    }
    search.leaf_targets = list_predicates(check->rewrite, search.predicates);
    search.entries = array_new(count, sizeof(*search.entries), out->error);
    out->failed = !search.entries;
    if (!search.entries)
        return;
    list_entries(check, search.entries);
    if (check->keyed && path_mask(check))
        emit(out, op_mask(path_register(check, PATH_TEMPORARY), path_register(check, PATH_STATE),
                          path_mask(check)));

    size_t listed = 0;

    for (; !search_is_tree(check) && count - listed > search.leaf_targets;
         listed += search.leaf_targets)
        emit_leaf(&search, search.entries + listed, search.leaf_targets, false);
    emit_tree(&search, search.entries + listed, count - listed);
    free(search.entries);
}
