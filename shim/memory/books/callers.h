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

/* A zeroed one is empty. The caller locks. */
struct callers_store {
    void *root;
    struct trail *trails[1 << CALLERS_TRAIL_BITS]; /* see callers.c */
};

void callers_capture(struct callers *callers);

/* The stack of the call in progress. NULL if memory runs out. */
const struct callers *callers_keep(struct callers_store *store);

/*
 * Writes "FILE+0xOFFSET (SYMBOL) < FILE+0xOFFSET < ...", with offsets that addr2line takes. It
 * leaves out the innermost frames that are in the same file as the address `own`. `callers` may be
 * NULL.
 */
void callers_format(const struct callers *callers, const void *own, char text[CALLERS_TEXT_BYTES]);

#endif
