#include "cache/cache.h"

#include <pthread.h>

#include "cache/pack.h"
#include "cache/record.h"
#include "cache/snapshot.h"

/* A child must not inherit SQLite's locks and mutexes, so a fork waits for the open connection. */
static pthread_mutex_t connection_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;
static bool fork_handlers_installed;

static void lock_connection(void)
{
    pthread_mutex_lock(&connection_mutex);
}

static void unlock_connection(void)
{
    pthread_mutex_unlock(&connection_mutex);
}

static void install_fork_handlers(void)
{
    fork_handlers_installed =
        pthread_atfork(lock_connection, unlock_connection, unlock_connection) == 0;
}

/* A failure `is_final` if it came from a file that nothing changes in place. */
static bool fetch(enum database_access access, const struct config *config,
                  const struct cache_key *key, struct cache_entry *entry, bool *is_final,
                  struct error *error)
{
    struct snapshot snapshot = {.config = config, .access = access, .counts_as_use = true};

    lock_connection();

    bool ok = snapshot_fetch(&snapshot, key, PART_ORIGINAL, entry, error);

    *is_final = snapshot.database.format == DATABASE_FORMAT_VERSION;
    snapshot_close(&snapshot);
    unlock_connection();
    if (ok && entry_check_parts(entry, PART_ORIGINAL, error))
        return true;
    cache_entry_free(entry);
    return false;
}

bool cache_lookup(const struct config *config, const struct cache_key *key,
                  struct cache_entry *entry, struct error *error)
{
    bool is_final;

    *entry = (struct cache_entry){0};
    pthread_once(&fork_handlers_once, install_fork_handlers);
    if (!fork_handlers_installed)
        return error_no_memory(error);
    /*
     * An earlier release may be changing a file of format 1 in place. What authenticates is right
     * however it was read, but a failure means something only under that release's locks.
     */
    if ((fetch(DATABASE_IMMUTABLE, config, key, entry, &is_final, error) ||
         (!is_final && fetch(DATABASE_LOCKED, config, key, entry, &is_final, error))) &&
        record_check_version(&entry->record, config, error))
        return true;
    cache_entry_free(entry);
    return false;
}

bool cache_take_payload(struct cache_entry *entry, struct bytes module, struct buffer *cubin,
                        struct error *error)
{
    if (entry_part_is_compressed(&entry->record, PART_PAYLOAD))
        return entry_unpack(entry, PART_PAYLOAD, module, cubin, error);
    *cubin = entry->parts[PART_PAYLOAD];
    entry->parts[PART_PAYLOAD] = (struct buffer){0};
    return true;
}

bool cache_is_miss(enum reason reason)
{
    return reason == REASON_CACHE_MISSING || reason == REASON_CACHE_INTERRUPTED ||
           reason == REASON_ENTRY_MISSING || reason == REASON_ENTRY_STALE;
}

const char *cache_remedy(enum reason reason)
{
    switch (reason) {
    case REASON_CACHE_MISSING:
    case REASON_ENTRY_MISSING:
    case REASON_ENTRY_STALE:
        return "run `warpguard add PROGRAM`, or once with `warpguard run --mode auto`";
    case REASON_CACHE_INTERRUPTED:
        return "run `warpguard verify` as the cache's owner, which undoes the unfinished write";
    case REASON_CACHE_BUSY:
        return "try again once the process that holds the cache's lock has ended";
    case REASON_CACHE_CORRUPT:
        return "move the cache's folder away, then run `warpguard add` again";
    case REASON_KEY_MISSING:
    case REASON_KEY_INVALID:
        return "restore the key or get access to it; `warpguard doctor` checks it";
    case REASON_KEY_EXPOSED:
        return "make the key private again, then run `warpguard rotate-key`";
    case REASON_ENTRY_FOREIGN:
        return "move entries between hosts with `warpguard export` and `warpguard import`";
    case REASON_ENTRY_TAMPERED:
    case REASON_ENTRY_MISPLACED:
    case REASON_PART_TAMPERED:
        return "run `warpguard verify` to see what else was changed, then `warpguard add` again";
    case REASON_GAP:
    case REASON_INEXACT_RETURN:
        return "run `warpguard explain DIGEST` to see the sites";
    case REASON_NEWER_FORMAT:
        return "upgrade WarpGuard";
    default:
        return NULL;
    }
}
