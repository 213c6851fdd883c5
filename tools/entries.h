/* Choosing cache entries from a command line, and describing them. */
#ifndef WARPGUARD_TOOLS_ENTRIES_H
#define WARPGUARD_TOOLS_ENTRIES_H

#include "cache/sources.h"
#include "cache/store.h"
#include "tools/output.h"

/* Whether an operand is a digest, or its first four or more digits, and is not a file's name. */
bool names_digest(const char *operand);

/* Visits every entry. */
MUST_CHECK bool entries_each(const struct config *config, entry_visitor *visit, void *context,
                             struct error *error);

/* Whether a --source pattern matches its file or its bundle, by path or by name. */
bool source_matches(const struct source *source, const char *pattern);

/*
 * Visits once each entry that the operands name by digest, or all if there are none, as far as they
 * match --source, --profile and --bounds. An operand that names no module, or several, is an error.
 */
MUST_CHECK bool entries_each_selected(const struct invocation *call, entry_visitor *visit,
                                      void *context, struct error *error);

/* The key of the one module that `prefix` names, under the configured profile and bounds. */
MUST_CHECK bool entries_resolve(struct store *store, const char *prefix, struct cache_key *key,
                                struct error *error);
/* The same, from a cache that is not open. */
MUST_CHECK bool entries_identify(const struct config *config, const char *prefix,
                                 struct cache_key *key, struct error *error);
/* That entry, whole and authenticated. On failure there is nothing to free. */
MUST_CHECK bool entries_load(const struct config *config, const char *prefix,
                             struct cache_entry *entry, struct error *error);

json_t *json_record(const struct cache_record *record, struct bytes sources);
/* A record with a "fault", which is null for a usable entry. */
json_t *json_item(const struct store_item *item);

#endif
