/* The host call stacks that allocated and freed. Each is stored once, and kept for good. */
#ifndef WARPGUARD_SHIM_MEMORY_BOOKS_CALLERS_H
#define WARPGUARD_SHIM_MEMORY_BOOKS_CALLERS_H

#include "common/bytes.h"

enum {
    CALLERS_FRAMES = 16,
    CALLERS_SHOWN_FRAMES = 8,
    CALLERS_TEXT_BYTES = 1024,
    CALLERS_TRAIL_BITS = 12,
    CALLERS_TRAIL_WAYS = 16,
};

/* Return addresses, innermost first, and then NULLs. */
struct callers {
    void *frames[CALLERS_FRAMES];
};

/*
 * Unwinding takes microseconds. A trail has the places on the stack of one call's return addresses,
 * so that the same call is known again by reading those few words.
 */
struct trail {
    _Alignas(64) uintptr_t bottom;
    uint64_t sum; /* of the words */
    const struct callers *kept;
    size_t count;
    uint16_t places[CALLERS_FRAMES]; /* in words above the bottom, and rising */
};

/* A zeroed one is empty. The caller locks. */
struct callers_store {
    void *root;
    size_t miss_count;
    struct trail trails[(1 << CALLERS_TRAIL_BITS) + CALLERS_TRAIL_WAYS];
};

void callers_capture(struct callers *callers);

/* The stack of the call in progress. NULL if memory runs out. */
const struct callers *callers_keep(struct callers_store *store);

/* Whether a return address lies from `low` up to `high`. `callers` may be NULL. */
static inline bool callers_pass(const struct callers *callers, uintptr_t low, uintptr_t high)
{
    for (size_t i = 0; callers && i < CALLERS_FRAMES; i++)
        if ((uintptr_t)callers->frames[i] - low < high - low)
            return true;
    return false;
}

/*
 * Writes "FILE+0xOFFSET (SYMBOL) < FILE+0xOFFSET < ...", with offsets that addr2line takes. It
 * leaves out the innermost frames that are in the same file as the address `own`. `callers` may be
 * NULL.
 */
void callers_format(const struct callers *callers, const void *own, char text[CALLERS_TEXT_BYTES]);

#endif
