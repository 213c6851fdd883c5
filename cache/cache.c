#include "cache/cache.h"

#include <pthread.h>

#include "cache/record.h"
#include "cache/row.h"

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

static bool fetch(const struct config *config, const struct cache_key *key,
                  struct cache_entry *entry, struct error *error)
{
    struct database database;

    pthread_once(&fork_handlers_once, install_fork_handlers);
    if (!fork_handlers_installed)
        return error_no_memory(error);
    lock_connection();

    /* A lookup reads most pages once, and each page that it keeps is fresh memory to fault in. */
    bool ok = database_open(config, SQLITE_OPEN_READONLY, &database, error) &&
              database_execute(&database, "PRAGMA cache_size = 8", error) &&
              row_fetch(&database, config, key, PART_ORIGINAL, entry, error);

    database_close(&database);
    unlock_connection();
    return ok;
}

bool cache_lookup(const struct config *config, const struct cache_key *key,
                  struct cache_entry *entry, struct error *error)
{
    *entry = (struct cache_entry){0};
    if (fetch(config, key, entry, error) && entry_check_parts(entry, PART_ORIGINAL, error) &&
        record_check_version(&entry->record, config, error))
        return true;
    cache_entry_free(entry);
    return false;
}

bool cache_take_payload(struct cache_entry *entry, struct bytes module, struct buffer *cubin,
                        struct error *error)
{
    (void)module;
    (void)error;
    *cubin = entry->parts[PART_PAYLOAD];
    entry->parts[PART_PAYLOAD] = (struct buffer){0};
    return true;
}

bool cache_is_miss(enum reason reason)
{
    return reason == REASON_CACHE_MISSING || reason == REASON_CACHE_INTERRUPTED ||
           reason == REASON_ENTRY_MISSING || reason == REASON_ENTRY_STALE;
}

bool cache_check_policy(const struct config *config, const struct cache_entry *entry,
                        struct error *error)
{
    const struct cache_record *record = &entry->record;
    const struct buffer *gaps = &entry->parts[PART_GAPS];
    size_t open_count = 0;

    for (size_t at = 0; at + CACHE_GAP_BYTES <= gaps->size; at += CACHE_GAP_BYTES)
        open_count += !config_accepts_gap(config, &record->key.digest, load_u32(gaps->data + at),
                                          load_u32(gaps->data + at + 4));
    if (open_count)
        return error_set(error, REASON_GAP, "it has %zu unprotected site%s that no rule accepts",
                         open_count, open_count == 1 ? "" : "s");
    if (config->require_exact_returns && record->inexact_count)
        return error_set(error, REASON_INEXACT_RETURN,
                         "the config demands exact returns, and %u of its returns are not",
                         record->inexact_count);
    return true;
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
