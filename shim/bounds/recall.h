/* Lookups that were made before among the same live objects, as in each step of a loop. For
 * limits.c. */
#ifndef WARPGUARD_SHIM_BOUNDS_RECALL_H
#define WARPGUARD_SHIM_BOUNDS_RECALL_H

#include <stdatomic.h>

#include "shim/memory/objects.h"

enum {
    RECALL_BITS = 12,
};

/* Threads write these with no lock. One that is torn, or is another lookup's, fails its seal. */
static struct recalled {
    _Alignas(32) _Atomic uint64_t seal;
    _Atomic uint64_t start;
    _Atomic uint64_t end;
} recalled[1 << RECALL_BITS];

static inline uint64_t recall_seal(uint64_t key, uint64_t start, uint64_t end)
{
    return key + start * UINT64_C(0xbf58476d1ce4e5b9) + end * UINT64_C(0x94d049bb133111eb);
}

/*
 * As objects_find(), whose search touches a dozen cache lines that the driver has evicted. It may
 * fail to say that an object is lent.
 */
static inline struct object recall_object(uint64_t pointer)
{
    uint64_t generation;
    uint64_t key = (objects_digest(&generation).words[0] ^ pointer) * UINT64_C(0x9e3779b97f4a7c15);
    struct recalled *entry = &recalled[key >> (64 - RECALL_BITS)];
    uint64_t start = atomic_load_explicit(&entry->start, memory_order_relaxed);
    uint64_t end = atomic_load_explicit(&entry->end, memory_order_relaxed);

    if (atomic_load_explicit(&entry->seal, memory_order_relaxed) == recall_seal(key, start, end))
        return (struct object){.state = OBJECT_LIVE, .range = {start, end}};

    struct object found = objects_find(pointer);

    /* The digest says nothing of freed objects, or of how a graph's memory is divided. */
    if (found.state == OBJECT_LIVE && !found.is_lent && !found.is_read_only &&
        objects_generation() == generation) {
        atomic_store_explicit(&entry->start, found.range.start, memory_order_relaxed);
        atomic_store_explicit(&entry->end, found.range.end, memory_order_relaxed);
        atomic_store_explicit(&entry->seal, recall_seal(key, found.range.start, found.range.end),
                              memory_order_relaxed);
    }
    return found;
}

#endif
