/*
 * Items in the order of their keys: sorted leaves under one sorted root. One thread changes it at a
 * time, and others may read meanwhile, which no library's tree allows. Such a reader may be given
 * wrong items, but only ones that were once here, and it never touches freed memory.
 */
#ifndef WARPGUARD_SHIM_MEMORY_BOOKS_ORDERED_H
#define WARPGUARD_SHIM_MEMORY_BOOKS_ORDERED_H

#include "common/bytes.h"

/* A zeroed one is empty. */
struct ordered {
    struct ordered_node *_Atomic root;
    struct ordered_node *spare_leaves;
};

struct ordered_cursor {
    struct ordered_node *root;
    size_t leaf_index;
    size_t index;
};

/* The first item whose key is greater than `key`, and then those after it. NULL at the end. */
void *ordered_first(const struct ordered *ordered, uint64_t key, struct ordered_cursor *cursor);
void *ordered_next(struct ordered_cursor *cursor);
/* The item before the cursor's place, which may be the end. NULL if there is none. */
void *ordered_before(const struct ordered_cursor *cursor);

/* The key is new, and not 0. False if memory runs out. */
MUST_CHECK bool ordered_insert(struct ordered *ordered, uint64_t key, void *item);
/* The key is here. */
void ordered_remove(struct ordered *ordered, uint64_t key);
/* These two take a cursor's item. Removing one leaves the cursors of earlier items valid. */
void ordered_remove_at(struct ordered *ordered, const struct ordered_cursor *cursor);
/* The new key keeps the item's place in the order. */
void ordered_set_key(const struct ordered_cursor *cursor, uint64_t key);

/* There must be no reader. */
void ordered_free(struct ordered *ordered);

#endif
