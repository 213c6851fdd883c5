/* What a policy asks of the layout. */
#ifndef WARPGUARD_REWRITE_EDIT_H
#define WARPGUARD_REWRITE_EDIT_H

#include "rewrite/assembler.h"

/*
 * New code for one instruction, the anchor. Any of the three parts may be NULL. They are emitted in
 * this order and share the section's labels. Each names the program's places by their old offsets.
 */
struct edit {
    uint32_t anchor;
    void *context;
    size_t rank; /* among the edits of its list */

    /* Runs before the anchor, by every way that leads to it. The anchor's function moves. */
    void (*emit_inline)(struct assembler *out, void *context);
    /*
     * The anchor, a transfer, becomes a branch to this code under its own predicates. It returns
     * where it has put the anchor, with emit_moved. An anchor has at most one detour.
     */
    uint32_t (*emit_detour)(struct assembler *out, void *context);
    /* What seldom runs. It lies behind all other code, and must not run off its end. */
    void (*emit_cold)(struct assembler *out, void *context);
};

/* The edits of one section, in any order. Those of one anchor keep theirs. */
struct edit_list {
    struct edit *items;
    size_t count;
};

/* Adds an edit with a zeroed context of this size, or returns NULL with `error` set. */
MUST_CHECK struct edit *edit_list_add(struct edit_list *edits, uint32_t anchor, size_t context_size,
                                      struct error *error);
void edit_list_sort(struct edit_list *edits);
void edit_list_free(struct edit_list *edits);

#endif
