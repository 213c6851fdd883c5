/* Every live allocation, and the most recently freed ones, by address. The caller locks. */
#ifndef WARPGUARD_SHIM_MEMORY_BOOKS_TABLE_H
#define WARPGUARD_SHIM_MEMORY_BOOKS_TABLE_H

#include <sys/queue.h>

#include "common/bytes.h"

enum {
    TABLE_HISTORY_LIMIT = 1 << 16,
    TABLE_FILTER_BITS = 1 << 18,
    TABLE_FILTER_SHIFT = 21,
};

/* From `low` up to, but not including, `high`. */
struct range {
    uint64_t low;
    uint64_t high;
};

enum allocation_kind {
    ALLOCATION_PLAIN,
    ALLOCATION_PITCHED,
    ALLOCATION_MANAGED,
    ALLOCATION_STREAM_ORDERED,
    ALLOCATION_MAPPED,   /* by the program's own virtual memory calls */
    ALLOCATION_PINNED,   /* host memory that the GPU can reach */
    ALLOCATION_IMPORTED, /* from another process */
    ALLOCATION_KIND_COUNT,
};

TAILQ_HEAD(allocation_list, allocation);

struct allocation {
    struct range span; /* with its padding and fences; no two spans overlap */
    uint64_t start;
    uint64_t size;
    uint64_t serial;
    enum allocation_kind kind;
    uint32_t last_report; /* a hash of it */
    uint32_t canary;      /* 0 if it has none */
    bool is_placed;       /* by the guard, at an address that nothing else will ever have */
    bool is_freed;
    bool syncs_memops;
    const struct callers *allocated_at;
    const struct callers *freed_at;
    void *context;
    struct region *region; /* the caller's: the pages that hold it, while they are mapped */

    /* The table's. */
    struct allocation_list *list;
    TAILQ_ENTRY(allocation) link;
};

struct table {
    void *root;
    uint64_t last_serial;
    struct allocation_list history; /* oldest first */
    size_t history_count;
    uint8_t freed_filter[TABLE_FILTER_BITS / 8]; /* set for each stretch that a free has touched */
};

extern const char *const allocation_kind_names[ALLOCATION_KIND_COUNT];

static inline bool range_has(struct range range, uint64_t address)
{
    return address >= range.low && address < range.high;
}

static inline bool allocation_has(const struct allocation *allocation, uint64_t address)
{
    return address - allocation->start < allocation->size;
}

/* False for nearly every word of a launch, which then needs no lookup. */
static inline bool table_may_be_freed(const struct table *table, uint64_t address)
{
    uint64_t bit = (address >> TABLE_FILTER_SHIFT) % TABLE_FILTER_BITS;

    /* No GPU address is this large, and most floating-point numbers are. */
    return address >> 57 == 0 && table->freed_filter[bit / 8] >> bit % 8 & 1;
}

void table_init(struct table *table);

/* The allocation whose span has the address, live or freed, or NULL. Takes O(log n). */
struct allocation *table_find(const struct table *table, uint64_t address);

/* Stores a copy, on one of the caller's lists, and forgets whatever lay in its span before. */
MUST_CHECK struct allocation *table_add(struct table *table, const struct allocation *model,
                                        struct allocation_list *list, struct error *error);

void table_mark_freed(struct table *table, struct allocation *allocation,
                      const struct callers *callers);

/* Moves a freed allocation to the history, which forgets its oldest past the limit. */
void table_retire(struct table *table, struct allocation *allocation);

void table_forget(struct table *table, struct range range);

#endif
