/*
 * The live objects in no order, as `bounds_table.later` has them. Running kernels see each change.
 * These need the guard's lock.
 */
#ifndef WARPGUARD_SHIM_BOUNDS_LATER_H
#define WARPGUARD_SHIM_BOUNDS_LATER_H

#include "abi/bounds.h"

enum {
    LATER_CAPACITY = 1 << 16,
    LATER_BYTES = sizeof(struct bounds_table) + LATER_CAPACITY * sizeof(struct bounds_range),
};

/* Memory can be registered with one context at a time, so each has a copy of the list. */
struct later_copy {
    struct later_copy *next;
    struct bounds_table *table; /* of LATER_BYTES */
};

void later_add(struct bounds_range range);
void later_remove(struct bounds_range range);

/* Fills a copy, and keeps it true from now on. */
void later_attach(struct later_copy *copy);
void later_detach(struct later_copy *copy);

void later_forget_parent(void);

#endif
