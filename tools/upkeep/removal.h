/* The entries and sources to remove, as `remove` and `prune` collect them. */
#ifndef WARPGUARD_TOOLS_UPKEEP_REMOVAL_H
#define WARPGUARD_TOOLS_UPKEEP_REMOVAL_H

#include "cache/sources.h"
#include "cache/write/writer.h"
#include "tools/entries.h"

/* Zero it to start. */
struct removal {
    struct reduction *reductions;
    size_t count;
    json_t *entries;     /* those that go */
    size_t spared_count; /* those that only lose sources */
};

MUST_CHECK bool removal_add(struct removal *removal, const struct store_item *item, const char *why,
                            struct error *error);

typedef bool source_test(void *context, const struct store_item *item, const struct source *source);

/* Forgets the entry's sources for which `goes` is true, and removes it along with the last one. */
MUST_CHECK bool removal_forget(struct removal *removal, const struct store_item *item,
                               source_test *goes, void *context, const char *why,
                               struct error *error);

/* Removes them all at once. */
MUST_CHECK bool removal_commit(const struct removal *removal, const struct config *config,
                               struct error *error);
void removal_free(struct removal *removal);

/* Unless `failure` is set, commits and prints it. Frees it, and returns the exit status. */
int removal_finish(struct removal *removal, const struct invocation *call,
                   const struct error *failure);

#endif
