/*
 * The index at one moment, with the keys that go with it.
 *
 * A writer never changes an index that has its name: it makes another, and renames that. So a
 * reader takes no lock, needs no write access and has nothing to recover, whatever becomes of any
 * other process. All that can go stale is a key or a file of parts that an older index named, and
 * then the reader starts again with the newer index.
 */
#ifndef WARPGUARD_CACHE_SNAPSHOT_H
#define WARPGUARD_CACHE_SNAPSHOT_H

#include "cache/cache.h"
#include "cache/database.h"
#include "cache/keyring.h"

/* Set the first three members, and zero the rest. Close it after a failure too. */
struct snapshot {
    const struct config *config;
    enum database_access access; /* to a file of format 1; a later one is always immutable */
    bool counts_as_use;          /* see parts_read */
    struct database database;
    struct keyring keyring;
};

/* Opens the newest index, unless that is the one that is open. */
MUST_CHECK bool snapshot_refresh(struct snapshot *snapshot, struct error *error);
void snapshot_close(struct snapshot *snapshot);

/*
 * Finds and authenticates a record in the newest index, and reads its first `part_count` parts.
 * They are untrusted until entry_check_parts passes. `entry` starts zeroed; free it after a failure
 * too.
 */
MUST_CHECK bool snapshot_fetch(struct snapshot *snapshot, const struct cache_key *key,
                               size_t part_count, struct cache_entry *entry, struct error *error);

#endif
