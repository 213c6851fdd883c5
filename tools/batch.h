/* Stores new entries several to a transaction, since each commit waits for the disk. */
#ifndef WARPGUARD_TOOLS_BATCH_H
#define WARPGUARD_TOOLS_BATCH_H

#include "cache/store.h"

struct batch {
    struct store store;
    struct cache_entry *pending;
    size_t pending_count;
    uint64_t pending_bytes;
    size_t stored_count;
    size_t stored_patched_count;
};

/* Creates the cache if need be. On failure there is nothing to close. */
MUST_CHECK bool batch_open(struct batch *batch, const struct config *config, struct error *error);
/* Takes the entry's parts, after a failure too. */
MUST_CHECK bool batch_add(struct batch *batch, struct cache_entry *entry, struct error *error);
/* Stores what is pending, and closes the cache either way. */
MUST_CHECK bool batch_close(struct batch *batch, struct error *error);

/*
 * Sets `found` if the cache has an intact entry for `key`, revoked or not, and gives its record. A
 * damaged entry is reported and counts as none, so that adding again mends it.
 */
MUST_CHECK bool batch_find(struct batch *batch, const struct cache_key *key,
                           struct cache_record *record, bool *found, struct error *error);

#endif
