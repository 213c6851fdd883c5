/* The C library's red-black tree, in which two ranges are equal if they overlap. */
#include "shim/memory/books/table.h"

#include <search.h>

_Static_assert(offsetof(struct allocation, span) == 0, "an allocation serves as its own key");

const char *const allocation_kind_names[ALLOCATION_KIND_COUNT] = {
    "plain", "pitched", "managed", "stream-ordered", "mapped", "pinned", "imported",
};

static int compare_ranges(const void *left_key, const void *right_key)
{
    const struct range *left = left_key;
    const struct range *right = right_key;

    return (left->low >= right->high) - (left->high <= right->low);
}

static struct allocation *find_overlap(const struct table *table, struct range range)
{
    struct allocation *const *node =
        range.low < range.high ? tfind(&range, &table->root, compare_ranges) : NULL;

    return node ? *node : NULL;
}

void table_init(struct table *table)
{
    *table = (struct table){0};
    TAILQ_INIT(&table->history);
}

struct allocation *table_find(const struct table *table, uint64_t address)
{
    return find_overlap(table, (struct range){address, address + 1});
}

static void join(struct table *table, struct allocation *allocation, struct allocation_list *list)
{
    allocation->list = list;
    TAILQ_INSERT_TAIL(list, allocation, link);
    table->history_count += list == &table->history;
}

static void leave(struct table *table, struct allocation *allocation)
{
    TAILQ_REMOVE(allocation->list, allocation, link);
    table->history_count -= allocation->list == &table->history;
}

void table_forget(struct table *table, struct range range)
{
    struct allocation *allocation;

    while ((allocation = find_overlap(table, range))) {
        (void)tdelete(allocation, &table->root, compare_ranges);
        leave(table, allocation);
        free(allocation);
    }
}

struct allocation *table_add(struct table *table, const struct allocation *model,
                             struct allocation_list *list, struct error *error)
{
    if (model->span.low >= model->span.high) {
        error_format(error, REASON_LIMIT, "an allocation is empty, or wraps around");
        return NULL;
    }
    table_forget(table, model->span);

    struct allocation *allocation = malloc(sizeof(*allocation));

    if (allocation)
        *allocation = *model;
    if (!allocation || !tsearch(allocation, &table->root, compare_ranges)) {
        free(allocation);
        (void)error_no_memory(error);
        return NULL;
    }
    allocation->serial = ++table->last_serial;
    join(table, allocation, list);
    return allocation;
}

void table_mark_freed(struct table *table, struct allocation *allocation,
                      const struct callers *callers)
{
    uint64_t first = allocation->start >> TABLE_FILTER_SHIFT;
    uint64_t last = (allocation->start + allocation->size - 1) >> TABLE_FILTER_SHIFT;

    allocation->is_freed = true;
    allocation->freed_at = callers;
    for (uint64_t at = first; at <= last && at - first < TABLE_FILTER_BITS; at++)
        table->freed_filter[at % TABLE_FILTER_BITS / 8] |= (uint8_t)(1 << at % 8);
}

void table_retire(struct table *table, struct allocation *allocation)
{
    leave(table, allocation);
    join(table, allocation, &table->history);
    if (table->history_count > TABLE_HISTORY_LIMIT)
        table_forget(table, TAILQ_FIRST(&table->history)->span);
}
