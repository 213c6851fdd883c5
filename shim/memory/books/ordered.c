#include "shim/memory/books/ordered.h"

#include <stdatomic.h>

#define LOAD(place) atomic_load_explicit(&(place), memory_order_acquire)
#define STORE(place, value) atomic_store_explicit(&(place), value, memory_order_release)

enum {
    LEAF_CAPACITY = 32,
};

/* The root's items are the leaves, each under its greatest key. No leaf is empty. */
struct ordered_node {
    _Atomic size_t count;
    size_t capacity;
    struct ordered_node *link; /* a root's forerunner, or the next spare leaf */
    struct {
        _Atomic uint64_t key;
        void *_Atomic item;
    } entries[];
};

static struct ordered_node *new_node(size_t capacity)
{
    struct ordered_node *node = calloc(1, sizeof(*node) + capacity * sizeof(node->entries[0]));

    if (node)
        node->capacity = capacity;
    return node;
}

/* How many keys are at most `key`. It has no branch that depends on them. */
static size_t rank(const struct ordered_node *node, uint64_t key)
{
    size_t count = LOAD(node->count);
    size_t low = 0;

    for (; count > 1; count -= count / 2)
        low += LOAD(node->entries[low + count / 2 - 1].key) <= key ? count / 2 : 0;
    return low + (count && LOAD(node->entries[low].key) <= key);
}

static void *item_at(const struct ordered_node *node, size_t index)
{
    return node && index < LOAD(node->count) ? LOAD(node->entries[index].item) : NULL;
}

void *ordered_first(const struct ordered *ordered, uint64_t key, struct ordered_cursor *cursor)
{
    struct ordered_node *root = LOAD(ordered->root);
    size_t leaf_index = root ? rank(root, key) : 0;
    const struct ordered_node *leaf = item_at(root, leaf_index);

    *cursor = (struct ordered_cursor){root, leaf_index, leaf ? rank(leaf, key) : 0};
    return item_at(leaf, cursor->index);
}

void *ordered_next(struct ordered_cursor *cursor)
{
    void *item = item_at(item_at(cursor->root, cursor->leaf_index), ++cursor->index);

    if (item)
        return item;
    cursor->index = 0;
    return item_at(item_at(cursor->root, ++cursor->leaf_index), 0);
}

void *ordered_before(const struct ordered_cursor *cursor)
{
    if (cursor->index > 0)
        return item_at(item_at(cursor->root, cursor->leaf_index), cursor->index - 1);

    const struct ordered_node *leaf = item_at(cursor->root, cursor->leaf_index - 1);

    return leaf ? item_at(leaf, leaf->count - 1) : NULL;
}

static void set(struct ordered_node *node, size_t index, uint64_t key, void *item)
{
    STORE(node->entries[index].key, key);
    STORE(node->entries[index].item, item);
}

static void copy(struct ordered_node *to, size_t index, const struct ordered_node *from, size_t at)
{
    set(to, index, LOAD(from->entries[at].key), LOAD(from->entries[at].item));
}

static void put(struct ordered_node *node, size_t index, uint64_t key, void *item)
{
    size_t count = node->count;

    for (size_t i = count; i > index; i--)
        copy(node, i, node, i - 1);
    set(node, index, key, item);
    STORE(node->count, count + 1);
}

static void take(struct ordered_node *node, size_t index)
{
    size_t count = node->count - 1;

    for (size_t i = index; i < count; i++)
        copy(node, i, node, i + 1);
    STORE(node->count, count);
}

static uint64_t last_key(const struct ordered_node *node)
{
    return node->entries[node->count - 1].key;
}

/* An empty leaf, for which the root then has room. NULL if memory runs out. */
static struct ordered_node *new_leaf(struct ordered *ordered)
{
    struct ordered_node *old = ordered->root;
    struct ordered_node *leaf = ordered->spare_leaves;

    if (!old || old->count == old->capacity) {
        struct ordered_node *root = new_node(old ? 2 * old->capacity : LEAF_CAPACITY);

        if (!root)
            return NULL;
        for (size_t i = 0; old && i < old->count; i++)
            copy(root, root->count++, old, i);
        root->link = old;
        ordered->root = root;
    }
    if (!leaf)
        return new_node(LEAF_CAPACITY);
    ordered->spare_leaves = leaf->link;
    return leaf;
}

static bool split(struct ordered *ordered, size_t leaf_index)
{
    struct ordered_node *lower = item_at(ordered->root, leaf_index);
    struct ordered_node *upper = new_leaf(ordered);

    if (!upper)
        return false;
    for (size_t i = 0; i < LEAF_CAPACITY / 2; i++)
        copy(upper, i, lower, LEAF_CAPACITY / 2 + i);
    upper->count = lower->count = LEAF_CAPACITY / 2;
    set(ordered->root, leaf_index, last_key(lower), lower);
    put(ordered->root, leaf_index + 1, last_key(upper), upper);
    return true;
}

bool ordered_insert(struct ordered *ordered, uint64_t key, void *item)
{
    struct ordered_node *leaf;
    size_t leaf_index;

    if (!item_at(ordered->root, 0)) {
        if (!(leaf = new_leaf(ordered)))
            return false;
        put(ordered->root, 0, key, leaf);
    }
    for (;;) {
        leaf_index = rank(ordered->root, key - 1);
        leaf_index -= leaf_index == ordered->root->count;
        leaf = item_at(ordered->root, leaf_index);
        if (leaf->count < LEAF_CAPACITY)
            break;
        if (!split(ordered, leaf_index))
            return false;
    }
    put(leaf, rank(leaf, key), key, item);
    set(ordered->root, leaf_index, last_key(leaf), leaf);
    return true;
}

void ordered_remove_at(struct ordered *ordered, const struct ordered_cursor *cursor)
{
    struct ordered_node *leaf = item_at(cursor->root, cursor->leaf_index);

    take(leaf, cursor->index);
    if (leaf->count) {
        set(cursor->root, cursor->leaf_index, last_key(leaf), leaf);
        return;
    }
    take(cursor->root, cursor->leaf_index);
    leaf->link = ordered->spare_leaves;
    ordered->spare_leaves = leaf;
}

void ordered_remove(struct ordered *ordered, uint64_t key)
{
    struct ordered_cursor cursor;

    (void)ordered_first(ordered, key - 1, &cursor);
    ordered_remove_at(ordered, &cursor);
}

void ordered_set_key(const struct ordered_cursor *cursor, uint64_t key)
{
    struct ordered_node *leaf = item_at(cursor->root, cursor->leaf_index);

    STORE(leaf->entries[cursor->index].key, key);
    set(cursor->root, cursor->leaf_index, last_key(leaf), leaf);
}

static void free_chain(struct ordered_node *node)
{
    for (struct ordered_node *next; node; node = next) {
        next = node->link;
        free(node);
    }
}

void ordered_free(struct ordered *ordered)
{
    for (size_t i = 0; item_at(ordered->root, i); i++)
        free(item_at(ordered->root, i));
    free_chain(ordered->root);
    free_chain(ordered->spare_leaves);
    *ordered = (struct ordered){0};
}
