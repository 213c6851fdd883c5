#include "cache/snapshot.h"

#include "cache/parts.h"
#include "cache/row.h"

enum {
    /* Each further attempt means that a writer has finished a commit during the one before. */
    ATTEMPT_LIMIT = 1000,
};

void snapshot_close(struct snapshot *snapshot)
{
    database_close(&snapshot->database);
    keyring_wipe(&snapshot->keyring);
}

static bool open_index(struct snapshot *snapshot, enum database_access access, struct error *error)
{
    snapshot_close(snapshot);
    return database_open(snapshot->config, DATABASE_FILE, access, &snapshot->database, error) &&
           database_check_format(&snapshot->database, error);
}

static bool open_any_format(struct snapshot *snapshot, struct error *error)
{
    bool ok = open_index(snapshot, DATABASE_IMMUTABLE, error);

    if (snapshot->access == DATABASE_IMMUTABLE ||
        snapshot->database.format == DATABASE_FORMAT_VERSION ||
        (!ok && error->reason == REASON_NO_MEMORY))
        return ok;
    return open_index(snapshot, snapshot->access, error);
}

static bool outrun(const struct snapshot *snapshot, struct error *error)
{
    return error_set(error, REASON_CACHE_BUSY, "%s changed during each of %d attempts to read it",
                     snapshot->config->cache, ATTEMPT_LIMIT);
}

/* A key is dropped only after every index that needs it was replaced, hence the order. */
bool snapshot_refresh(struct snapshot *snapshot, struct error *error)
{
    for (int attempt = 0; attempt < ATTEMPT_LIMIT; attempt++) {
        if (snapshot->keyring.count && !database_is_replaced(&snapshot->database))
            return true;
        if (!open_any_format(snapshot, error) ||
            !keyring_load(snapshot->config->key_file, &snapshot->keyring, error)) {
            keyring_wipe(&snapshot->keyring);
            return false;
        }
    }
    return outrun(snapshot, error);
}

static bool fetch(const struct snapshot *snapshot, const struct cache_key *key, size_t part_count,
                  struct cache_entry *entry, struct error *error)
{
    const struct database *database = &snapshot->database;
    sqlite3_stmt *row = NULL;
    bool ok = row_find(database, key, &row, error) &&
              row_authenticate(row, &snapshot->keyring, key, entry, error) &&
              (database->format == 1 ? row_read_parts(database, row, part_count, entry, error)
                                     : parts_read(snapshot->config, row_file(row), part_count,
                                                  snapshot->counts_as_use, entry, error));

    sqlite3_finalize(row);
    return ok;
}

bool snapshot_fetch(struct snapshot *snapshot, const struct cache_key *key, size_t part_count,
                    struct cache_entry *entry, struct error *error)
{
    for (int attempt = 0; attempt < ATTEMPT_LIMIT; attempt++) {
        if (!snapshot_refresh(snapshot, error))
            return false;
        if (fetch(snapshot, key, part_count, entry, error))
            return true;
        if (error->reason != REASON_PART_TAMPERED || !database_is_replaced(&snapshot->database))
            return false;
        cache_entry_free(entry);
    }
    return outrun(snapshot, error);
}
