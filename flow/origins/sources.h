/* Which of a form's terms is the pointer, and what the inputs of a merge then come to. */
#ifndef WARPGUARD_FLOW_ORIGINS_SOURCES_H
#define WARPGUARD_FLOW_ORIGINS_SOURCES_H

#include "flow/origins/forms.h"

enum source_kind {
    SOURCE_KIND_LOST,
    SOURCE_KIND_NULL,
    SOURCE_KIND_WINDOW,
    SOURCE_KIND_NUMBER, /* as an input of a merge, mostly what an unused register was left with */
    SOURCE_DRIVER,      /* `which` is as in a term */
    SOURCE_SUM,
    SOURCE_BANK,
    SOURCE_ROOT,
    SOURCE_MERGE,  /* with `sum` added to each input */
    SOURCE_EITHER, /* the sum of the sources `which` and `other`, of which one is an offset */
};

/* The indexes of the sources of the first four kinds. */
enum {
    SOURCE_LOST,
    SOURCE_NULL,
    SOURCE_WINDOW,
    SOURCE_NUMBER,
};

struct source {
    enum source_kind kind;
    uint32_t which;
    uint32_t other;
    struct flow_sum sum;
    uint32_t next; /* with the same hash, or 0 */

    /* Of a merge. */
    uint32_t first_input;
    uint32_t only;   /* the one source that all its inputs come to, or itself */
    uint32_t likely; /* the one sum among them, SOURCE_NULL for none or SOURCE_LOST for several */
};

enum {
    SOURCES_BUCKETS = 1 << 8,
};

struct sources {
    struct forms *forms;
    struct source *items;
    size_t count;
    struct flow_list inputs;   /* of merges: a source for each input of the node */
    struct flow_list pointers; /* the keys of terms that are an address on their own */
    uint32_t buckets[SOURCES_BUCKETS];
};

/*
 * Finds the source of each of a function's addresses. The caller frees `sources`, after a failure
 * too.
 */
MUST_CHECK bool sources_find(struct forms *forms, const struct form *addresses, size_t count,
                             struct sources *sources, uint32_t *found);
void sources_free(struct sources *sources);

/* Whether its object may differ each time that it is passed. */
static inline bool source_varies(const struct source *source)
{
    return source->kind >= SOURCE_ROOT;
}

static inline uint32_t source_input(const struct sources *sources, const struct source *merge,
                                    uint32_t input)
{
    return sources->items[sources->inputs.items[merge->first_input + input]].only;
}

#endif
