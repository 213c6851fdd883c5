#include "cache/store.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include "cache/parts.h"
#include "cache/record.h"
#include "cache/row.h"
#include "common/file.h"

bool store_open(const struct config *config, struct store *store, struct error *error)
{
    const struct snapshot closed = {.config = config, .access = DATABASE_RECOVERING};

    *store = (struct store){config, closed, closed};
    if (snapshot_refresh(&store->listing, error))
        return true;
    store_close(store);
    return false;
}

void store_close(struct store *store)
{
    snapshot_close(&store->listing);
    snapshot_close(&store->newest);
}

void store_recover(const struct config *config)
{
    struct database database;
    struct error ignored;
    bool is_immutable =
        database_open(config, DATABASE_FILE, DATABASE_IMMUTABLE, &database, &ignored) &&
        database_check_format(&database, &ignored) && database.format > 1;

    database_close(&database);
    if (!is_immutable &&
        database_open(config, DATABASE_FILE, DATABASE_RECOVERING, &database, &ignored) &&
        sqlite3_busy_timeout(database.handle, 0) == SQLITE_OK)
        sqlite3_exec(database.handle, "PRAGMA schema_version", NULL, NULL, NULL);
    database_close(&database);
}

static bool get(struct store *store, const struct cache_key *key, size_t part_count,
                struct cache_entry *entry, struct error *error)
{
    *entry = (struct cache_entry){0};
    if (snapshot_fetch(&store->newest, key, part_count, entry, error) &&
        entry_check_parts(entry, part_count, error))
        return true;
    cache_entry_free(entry);
    return false;
}

bool store_get(struct store *store, const struct cache_key *key, struct cache_entry *entry,
               struct error *error)
{
    return get(store, key, PART_COUNT, entry, error);
}

bool store_get_record(struct store *store, const struct cache_key *key, struct cache_entry *entry,
                      struct error *error)
{
    return get(store, key, 0, entry, error);
}

bool store_is_damage(enum reason reason)
{
    return reason == REASON_ENTRY_FOREIGN || reason == REASON_ENTRY_TAMPERED ||
           reason == REASON_ENTRY_MISPLACED || reason == REASON_PART_TAMPERED;
}

static bool pad_digest(const char *prefix, char filler, struct digest *digest)
{
    char text[DIGEST_TEXT_BYTES] = {0};
    size_t length = strlen(prefix);

    if (length >= sizeof(text))
        return false;
    memset(text, filler, sizeof(text) - 1);
    for (size_t i = 0; i < length; i++)
        text[i] = prefix[i];
    return digest_from_text(text, digest);
}

bool store_is_prefix(const char *prefix)
{
    struct digest digest;

    return pad_digest(prefix, '0', &digest);
}

static bool select_rows(const struct database *database, const char *prefix, sqlite3_stmt **row,
                        struct error *error)
{
    struct digest lowest;
    struct digest highest;

    /* With no condition, so that a row whose digest is of another type is met too. */
    if (!prefix[0])
        return row_select(database, "ORDER BY id", row, error);
    if (!pad_digest(prefix, '0', &lowest) || !pad_digest(prefix, 'f', &highest))
        return error_set(error, REASON_USAGE, "`%s` is not a digest", prefix);
    /* The plus sign makes SQLite search by digest instead of walking every id. */
    return row_select(database, "WHERE digest BETWEEN ?1 AND ?2 ORDER BY +id", row, error) &&
           ((!sqlite3_bind_blob(*row, 1, lowest.bytes, DIGEST_BYTES, SQLITE_TRANSIENT) &&
             !sqlite3_bind_blob(*row, 2, highest.bytes, DIGEST_BYTES, SQLITE_TRANSIENT)) ||
            database_error(database, error));
}

static bool visit_row(struct store *store, sqlite3_stmt *row, entry_visitor *visit, void *context,
                      struct error *error)
{
    struct store_item item = {.id = sqlite3_column_int64(row, ROW_ID)};
    struct cache_entry entry = {0};
    struct stat file = {0};
    bool ok = row_judge(row, &store->listing.keyring, &item.key, &entry, &item.fault, error) &&
              (store->listing.database.format == 1 ||
               parts_examine(store->config, row_file(row), &file, error));

    if (ok && item.fault.reason == REASON_NONE) {
        int64_t added_time = (int64_t)entry.record.added_time;

        item.authentic = true;
        item.usable = record_check_version(&entry.record, store->config, &item.fault);
        item.record = entry.record;
        item.sources = buffer_bytes(&entry.sources);
        item.disk_bytes =
            file.st_size ? (uint64_t)file.st_blocks * S_BLKSIZE : record_total_bytes(&entry.record);
        item.used_time = file.st_atime > added_time ? file.st_atime : added_time;
    }
    ok = ok && (parts_are_removed(&file) || visit(context, store, &item, error));
    cache_entry_free(&entry);
    return ok;
}

bool store_walk(struct store *store, const char *prefix, entry_visitor *visit, void *context,
                struct error *error)
{
    const struct database *database = &store->listing.database;
    sqlite3_stmt *row = NULL;
    int64_t last_id = INT64_MIN;
    bool found = true;
    bool ok = select_rows(database, prefix, &row, error);

    while (ok && (ok = database_step(database, row, &found, error)) && found) {
        int64_t id = sqlite3_column_int64(row, ROW_ID);

        /* In a damaged file the ids may go backwards, and the walk might never end. */
        ok = id > last_id ? visit_row(store, row, visit, context, error)
                          : error_set(error, REASON_CACHE_CORRUPT, "%s: its rows are out of order",
                                      database->path);
        last_id = id;
    }
    sqlite3_finalize(row);
    return ok;
}

bool store_check_integrity(struct store *store, struct error *error)
{
    const struct database *database = &store->listing.database;
    sqlite3_stmt *statement = NULL;
    bool has_row = false;
    bool ok = database_prepare(database, "PRAGMA integrity_check(1)", &statement, error) &&
              database_step(database, statement, &has_row, error);
    const char *verdict = has_row ? (const char *)sqlite3_column_text(statement, 0) : NULL;

    if (ok && (!verdict || strcmp(verdict, "ok") != 0))
        ok = error_set(error, REASON_CACHE_CORRUPT, "%s: %s", database->path,
                       verdict ? verdict : "its structure cannot be checked");
    sqlite3_finalize(statement);
    return ok;
}

bool store_disk_bytes(const struct config *config, uint64_t *bytes, struct error *error)
{
    char *roots[] = {(char *)config->cache, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    const FTSENT *node;

    *bytes = 0;
    if (!tree)
        return file_error(error, "read", config->cache);
    for (errno = 0; (node = fts_read(tree)); errno = 0) {
        if (node->fts_info == FTS_F || node->fts_info == FTS_D)
            *bytes += (uint64_t)node->fts_statp->st_blocks * S_BLKSIZE;
    }

    bool ok = errno == 0 || file_error(error, "read", config->cache);

    fts_close(tree);
    return ok;
}
