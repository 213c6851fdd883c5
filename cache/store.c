#include "cache/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "cache/record.h"
#include "cache/row.h"
#include "common/file.h"

/*
 * The large columns come last, so that reading a record touches none of their pages. An id is never
 * used again, so removing by id cannot hit an entry that was added after the id was read.
 */
static const char schema[] = "CREATE TABLE entries ("
                             "id INTEGER PRIMARY KEY AUTOINCREMENT, "
                             "digest BLOB NOT NULL, profile TEXT NOT NULL, "
                             "ptx_sm INTEGER NOT NULL, "
                             "key_id BLOB NOT NULL, tag BLOB NOT NULL, record BLOB NOT NULL, "
                             "gaps BLOB NOT NULL, roster BLOB NOT NULL, manifest BLOB NOT NULL, "
                             "payload BLOB NOT NULL, original BLOB NOT NULL, "
                             "UNIQUE (digest, profile, ptx_sm))";

/* Both statements that write a seal take it at the same parameters. */
enum {
    PARAMETER_KEY_ID = 4,
    PARAMETER_TAG,
    PARAMETER_RECORD,
    PARAMETER_FIRST_PART,
};

/* The key exists before the table does, so no reader finds a cache without its key. */
static bool create_if_new(struct store *store, struct error *error)
{
    const struct database *database = &store->database;
    char marks[96];

    if (database_check_format(database, error))
        return true;
    snprintf(marks, sizeof(marks), "PRAGMA application_id = %d; PRAGMA user_version = %d",
             DATABASE_APPLICATION_ID, DATABASE_FORMAT_VERSION);
    return error->reason == REASON_CACHE_MISSING &&
           keyring_create(store->config->key_file, error) &&
           database_execute(database, schema, error) && database_execute(database, marks, error);
}

static bool prepare_for_adding(struct store *store, struct error *error)
{
    const struct database *database = &store->database;
    /* The page size counts only for a new file. Large pages mean fewer reads for a payload. */
    bool ok = database_execute(database, "PRAGMA page_size = 16384; BEGIN IMMEDIATE", error) &&
              create_if_new(store, error);

    return database_end(database, ok, error);
}

static bool check_usable(struct store *store, struct error *error)
{
    struct keyring keyring;
    bool ok = row_begin(&store->database, store->config, false, &keyring, error);

    return row_end(&store->database, &keyring, ok, error);
}

bool store_open(const struct config *config, bool create, struct store *store, struct error *error)
{
    /* Nothing in the table is secret, and a container may have no temporary folder to write. */
    static const char settings[] = "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY";
    /* SQLite falls back to reading if the file is write-protected. */
    int flags = SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0);

    *store = (struct store){.config = config};
    if (create && config->cache && !file_make_folder(config->cache, 0750, error))
        return false;
    if (database_open(config, flags, &store->database, error) &&
        database_execute(&store->database, settings, error) &&
        (!create || prepare_for_adding(store, error)) && check_usable(store, error))
        return true;
    store_close(store);
    return false;
}

void store_close(struct store *store)
{
    database_close(&store->database);
}

void store_recover(const struct config *config)
{
    struct database database;
    struct error ignored;

    if (database_open(config, SQLITE_OPEN_READWRITE, &database, &ignored) &&
        sqlite3_busy_timeout(database.handle, 0) == SQLITE_OK)
        sqlite3_exec(database.handle, "PRAGMA schema_version", NULL, NULL, NULL);
    database_close(&database);
}

static bool bind_bytes(sqlite3_stmt *statement, int parameter, struct bytes bytes)
{
    return sqlite3_bind_blob64(statement, parameter, bytes.data, bytes.size, SQLITE_STATIC) ==
           SQLITE_OK;
}

/* Runs a statement whose parameters were `bound`, and leaves it ready for the next ones. */
static bool run_bound(struct store *store, sqlite3_stmt *statement, bool bound, struct error *error)
{
    bool ok = (bound && sqlite3_step(statement) == SQLITE_DONE) ||
              database_error(&store->database, error);

    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return ok;
}

static bool bind_seal(sqlite3_stmt *statement, const struct host_key *key, const struct digest *tag)
{
    return bind_bytes(statement, PARAMETER_KEY_ID, (struct bytes){key->id, KEY_ID_BYTES}) &&
           bind_bytes(statement, PARAMETER_TAG, (struct bytes){tag->bytes, DIGEST_BYTES});
}

/* Fills in the row just inserted. Bound as values, the parts would be copied in memory first. */
static bool write_parts(struct store *store, const struct cache_entry *entry, struct error *error)
{
    sqlite3 *handle = store->database.handle;
    int64_t id = sqlite3_last_insert_rowid(handle);
    bool ok = true;

    for (size_t part = 0; ok && part < PART_COUNT; part++) {
        const struct buffer *content = &entry->parts[part];
        sqlite3_blob *blob = NULL;

        if (content->size == 0)
            continue;
        ok = (!sqlite3_blob_open(handle, "main", "entries", cache_part_names[part], id, 1, &blob) &&
              !sqlite3_blob_write(blob, content->data, (int)content->size, 0)) ||
             database_error(&store->database, error);
        if (sqlite3_blob_close(blob) != SQLITE_OK && ok)
            ok = database_error(&store->database, error);
    }
    return ok;
}

static bool insert_entry(struct store *store, sqlite3_stmt *insert, const struct host_key *key,
                         const struct cache_entry *entry, struct error *error)
{
    struct encoded_record encoded;
    struct digest tag;

    record_encode(&entry->record, &encoded);

    struct bytes record = {encoded.data, encoded.size};

    if (!host_key_tag(key, record, &tag, error))
        return false;

    bool bound = row_bind_key(insert, &entry->record.key) && bind_seal(insert, key, &tag) &&
                 bind_bytes(insert, PARAMETER_RECORD, record);

    for (int part = 0; bound && part < PART_COUNT; part++)
        bound =
            !sqlite3_bind_zeroblob64(insert, PARAMETER_FIRST_PART + part, entry->parts[part].size);
    return run_bound(store, insert, bound, error) && write_parts(store, entry, error);
}

bool store_put(struct store *store, const struct cache_entry *entries, size_t count,
               struct error *error)
{
    static const char sql[] =
        "INSERT OR REPLACE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    struct keyring keyring;
    sqlite3_stmt *insert = NULL;
    bool ok = row_begin(&store->database, store->config, true, &keyring, error) &&
              database_prepare(&store->database, sql, &insert, error);

    for (size_t i = 0; ok && i < count; i++)
        ok = insert_entry(store, insert, &keyring.keys[0], &entries[i], error);
    sqlite3_finalize(insert);
    return row_end(&store->database, &keyring, ok, error);
}

bool store_get(struct store *store, const struct cache_key *key, struct cache_entry *entry,
               struct error *error)
{
    *entry = (struct cache_entry){0};
    if (row_fetch(&store->database, store->config, key, PART_COUNT, entry, error) &&
        entry_check_parts(entry, PART_COUNT, error))
        return true;
    cache_entry_free(entry);
    return false;
}

bool store_is_damage(enum reason reason)
{
    return reason == REASON_ENTRY_FOREIGN || reason == REASON_ENTRY_TAMPERED ||
           reason == REASON_ENTRY_MISPLACED || reason == REASON_PART_TAMPERED;
}

bool store_remove(struct store *store, const int64_t *ids, size_t count, struct error *error)
{
    const struct database *database = &store->database;
    sqlite3_stmt *statement = NULL;
    bool ok = database_execute(database, "BEGIN IMMEDIATE", error) &&
              database_prepare(database, "DELETE FROM entries WHERE id = ?", &statement, error);

    for (size_t i = 0; ok && i < count; i++)
        ok = run_bound(store, statement, !sqlite3_bind_int64(statement, 1, ids[i]), error);
    sqlite3_finalize(statement);
    return database_end(database, ok, error);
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

bool store_cursor_init(struct store_cursor *cursor, const char *prefix)
{
    *cursor = (struct store_cursor){.last_id = INT64_MIN, .filtered = prefix[0] != '\0'};
    return pad_digest(prefix, '0', &cursor->lowest) && pad_digest(prefix, 'f', &cursor->highest);
}

static bool read_digest(sqlite3_stmt *row, int column, struct digest *digest)
{
    bool is_blob = sqlite3_column_type(row, column) == SQLITE_BLOB;
    struct bytes value = database_column(row, column);

    if (value.size == DIGEST_BYTES)
        memcpy(digest->bytes, value.data, DIGEST_BYTES);
    return is_blob && value.size == DIGEST_BYTES;
}

/* False if no lookup could ever find the row. */
static bool read_claimed_key(sqlite3_stmt *row, struct cache_key *key)
{
    bool typed = sqlite3_column_type(row, ROW_PROFILE) == SQLITE_TEXT &&
                 sqlite3_column_type(row, ROW_PTX_SM) == SQLITE_INTEGER;
    const char *name = (const char *)sqlite3_column_text(row, ROW_PROFILE);
    int64_t ptx_sm = sqlite3_column_int64(row, ROW_PTX_SM);
    unsigned profile = 0;
    bool named = name && name_lookup(profile_names, PROFILE_COUNT, name, &profile) &&
                 strcmp(name, profile_names[profile]) == 0;

    *key = (struct cache_key){.profile = (enum profile)profile, .ptx_sm = (uint32_t)ptx_sm};
    return read_digest(row, ROW_DIGEST, &key->digest) && typed && named && ptx_sm == key->ptx_sm;
}

/* A fault of the row goes into the item. Only a failure to find out is an error. */
static bool judge_row(const struct store *store, sqlite3_stmt *row, const struct keyring *keyring,
                      struct store_item *item, struct error *error)
{
    struct cache_record record;

    *item = (struct store_item){.id = sqlite3_column_int64(row, ROW_ID)};
    if (!read_claimed_key(row, &item->key)) {
        error_format(&item->fault, REASON_ENTRY_MISPLACED, "the entry's lookup key is malformed");
    } else if (row_authenticate(row, keyring, &item->key, &record, &item->fault)) {
        item->record = record;
        item->authentic = true;
        item->usable = record_check_version(&record, store->config, &item->fault);
    }
    /* Without memory a column reads as empty, which must not get a good entry pruned. */
    if (sqlite3_errcode(store->database.handle) == SQLITE_NOMEM)
        return error_no_memory(error);
    *error = item->fault;
    return item->fault.reason != REASON_CRYPTO && item->fault.reason != REASON_NO_MEMORY;
}

static bool select_next(struct store *store, const struct store_cursor *cursor, sqlite3_stmt **row,
                        bool *found, struct error *error)
{
    /* The plus sign makes SQLite search by digest instead of walking every id. */
    const char *sql = cursor->filtered ? ROW_SELECT
                          "WHERE +id > ?1 AND digest BETWEEN ?2 AND ?3 ORDER BY +id LIMIT 1"
                                       : ROW_SELECT "WHERE id > ?1 ORDER BY id LIMIT 1";

    if (!database_prepare(&store->database, sql, row, error))
        return false;
    if (sqlite3_bind_int64(*row, 1, cursor->last_id) != SQLITE_OK ||
        (cursor->filtered &&
         (!bind_bytes(*row, 2, (struct bytes){cursor->lowest.bytes, DIGEST_BYTES}) ||
          !bind_bytes(*row, 3, (struct bytes){cursor->highest.bytes, DIGEST_BYTES}))))
        return database_error(&store->database, error);
    if (!database_step(&store->database, *row, found, error))
        return false;
    /* In a damaged file the ids may go backwards, and the walk would never end. */
    if (*found && sqlite3_column_int64(*row, ROW_ID) <= cursor->last_id)
        return error_set(error, REASON_CACHE_CORRUPT, "%s: its rows are out of order",
                         store->database.path);
    return true;
}

bool store_next(struct store *store, struct store_cursor *cursor, struct store_item *item,
                bool *found, struct error *error)
{
    struct keyring keyring;
    sqlite3_stmt *row = NULL;
    bool ok = row_begin(&store->database, store->config, false, &keyring, error) &&
              select_next(store, cursor, &row, found, error) &&
              (!*found || judge_row(store, row, &keyring, item, error));

    if (ok && *found)
        cursor->last_id = item->id;
    sqlite3_finalize(row);
    return row_end(&store->database, &keyring, ok, error);
}

bool store_check_integrity(struct store *store, struct error *error)
{
    sqlite3_stmt *statement = NULL;
    bool has_row = false;
    bool ok = database_prepare(&store->database, "PRAGMA integrity_check(1)", &statement, error) &&
              database_step(&store->database, statement, &has_row, error);
    const char *verdict = has_row ? (const char *)sqlite3_column_text(statement, 0) : NULL;

    if (ok && (!verdict || strcmp(verdict, "ok") != 0))
        ok = error_set(error, REASON_CACHE_CORRUPT, "%s: %s", store->database.path,
                       verdict ? verdict : "its structure cannot be checked");
    sqlite3_finalize(statement);
    return ok;
}

static bool reseal_row(struct store *store, sqlite3_stmt *row, sqlite3_stmt *update,
                       const struct keyring *keyring, struct rotation *rotation,
                       struct error *error)
{
    struct store_item item;
    struct digest tag;

    if (!judge_row(store, row, keyring, &item, error))
        return false;
    if (!item.authentic) {
        rotation->skipped_count++;
        return true;
    }
    rotation->resealed_count++;
    return host_key_tag(&keyring->keys[0], database_column(row, ROW_RECORD), &tag, error) &&
           run_bound(store, update,
                     !sqlite3_bind_int64(update, 1, item.id) &&
                         bind_seal(update, &keyring->keys[0], &tag),
                     error);
}

static bool reseal_rows(struct store *store, struct rotation *rotation, struct error *error)
{
    const struct database *database = &store->database;
    struct keyring keyring;
    sqlite3_stmt *row = NULL;
    sqlite3_stmt *update = NULL;
    bool found = true;
    bool ok = row_begin(database, store->config, true, &keyring, error) &&
              database_prepare(database, ROW_SELECT "ORDER BY id", &row, error) &&
              database_prepare(database, "UPDATE entries SET key_id = ?4, tag = ?5 WHERE id = ?1",
                               &update, error);

    *rotation = (struct rotation){0};
    while (ok && found)
        ok = database_step(database, row, &found, error) &&
             (!found || reseal_row(store, row, update, &keyring, rotation, error));
    sqlite3_finalize(row);
    sqlite3_finalize(update);
    return row_end(database, &keyring, ok, error);
}

/* The key file holds both keys until the rows are committed, so a kill at any point is harmless. */
static bool finish_rotation(struct store *store, struct keyring *keyring, struct rotation *rotation,
                            struct error *error)
{
    if (!reseal_rows(store, rotation, error))
        return false;
    keyring->count = 1;
    memcpy(rotation->key_id, keyring->keys[0].id, KEY_ID_BYTES);
    return keyring_save(store->config->key_file, keyring, error);
}

bool store_rotate_key(struct store *store, struct rotation *rotation, struct error *error)
{
    const struct config *config = store->config;
    struct keyring keyring;
    /* Two rotations at once could each drop the key that the other's rows are sealed with. */
    int lock = open(config->cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok =
        ((lock >= 0 && flock(lock, LOCK_EX) == 0) || file_error(error, "lock", config->cache)) &&
        keyring_load(config->key_file, &keyring, error) &&
        (keyring.count == 1 || finish_rotation(store, &keyring, rotation, error)) &&
        keyring_push(&keyring, error) && keyring_save(config->key_file, &keyring, error) &&
        finish_rotation(store, &keyring, rotation, error);

    keyring_wipe(&keyring);
    if (lock >= 0)
        close(lock);
    return ok;
}
