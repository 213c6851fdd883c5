/* Choosing cache entries from a command line, and describing them. */
#ifndef WARPGUARD_TOOLS_ENTRIES_H
#define WARPGUARD_TOOLS_ENTRIES_H

#include "cache/store.h"
#include "tools/output.h"

typedef bool entry_visitor(void *context, struct store *store, const struct store_item *item,
                           struct error *error);

/* Whether an operand is a digest, or its first four or more digits, and is not a file's name. */
bool names_digest(const char *operand);

/* Visits every entry. */
MUST_CHECK bool entries_each(const struct config *config, entry_visitor *visit, void *context,
                             struct error *error);

/*
 * Visits once each entry that the operands name by digest, or all if there are none, as far as they
 * match --source and --profile. An operand that names no module, or several, is an error.
 */
MUST_CHECK bool entries_each_selected(const struct invocation *call, entry_visitor *visit,
                                      void *context, struct error *error);

/* The key of the one module that `prefix` names, under the configured profile. */
MUST_CHECK bool entries_resolve(struct store *store, const char *prefix, struct cache_key *key,
                                struct error *error);
/* The same, from a cache that is not open. */
MUST_CHECK bool entries_identify(const struct config *config, const char *prefix,
                                 struct cache_key *key, struct error *error);
/* That entry, whole and authenticated. On failure there is nothing to free. */
MUST_CHECK bool entries_load(const struct config *config, const char *prefix,
                             struct cache_entry *entry, struct error *error);

json_t *json_record(const struct cache_record *record);
/* A record with a "fault", which is null for a usable entry. */
json_t *json_item(const struct store_item *item);

/* Entries to remove, as `remove` and `prune` collect them. Zero it to start. */
struct removal {
    int64_t *ids;
    size_t count;
    json_t *entries;
};

MUST_CHECK bool removal_add(struct removal *removal, const struct store_item *item, const char *why,
                            struct error *error);
/* Unless `failure` is set, removes them all at once and prints them. Returns the exit status. */
int removal_finish(struct removal *removal, const struct invocation *call,
                   const struct error *failure);

/* Says that a damaged entry is being made again. */
void entry_report_damage(const struct cache_key *key, const struct error *damage);

#endif
