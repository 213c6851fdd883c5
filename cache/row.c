#include "cache/row.h"

#include "cache/record.h"
#include "common/crypto.h"

bool row_begin(const struct database *database, const struct config *config, bool write,
               struct keyring *keyring, struct error *error)
{
    return database_execute(database, write ? "BEGIN IMMEDIATE" : "BEGIN", error) &&
           database_check_format(database, error) && keyring_load(config->key_file, keyring, error);
}

bool row_end(const struct database *database, struct keyring *keyring, bool ok, struct error *error)
{
    keyring_wipe(keyring);
    return database_end(database, ok, error);
}

bool row_bind_key(sqlite3_stmt *statement, const struct cache_key *key)
{
    return !sqlite3_bind_blob(statement, 1, key->digest.bytes, DIGEST_BYTES, SQLITE_STATIC) &&
           !sqlite3_bind_text(statement, 2, profile_names[key->profile], -1, SQLITE_STATIC) &&
           !sqlite3_bind_int64(statement, 3, key->ptx_sm);
}

bool row_authenticate(sqlite3_stmt *row, const struct keyring *keyring, const struct cache_key *key,
                      struct cache_record *record, struct error *error)
{
    const struct host_key *host_key = keyring_find(keyring, database_column(row, ROW_KEY_ID));
    struct bytes tag = database_column(row, ROW_TAG);
    struct bytes encoded = database_column(row, ROW_RECORD);
    struct digest expected;

    if (!host_key)
        return error_set(error, REASON_ENTRY_FOREIGN, "the entry was sealed with another key");
    if (!host_key_tag(host_key, encoded, &expected, error))
        return false;
    if (tag.size != DIGEST_BYTES || !crypto_equal(tag.data, expected.bytes, DIGEST_BYTES))
        return error_set(error, REASON_ENTRY_TAMPERED, "the entry does not match its HMAC");
    if (!record_decode(encoded, record, error))
        return false;
    if (!cache_key_equal(&record->key, key))
        return error_set(error, REASON_ENTRY_MISPLACED,
                         "the entry was made for another module, architecture or profile");
    return true;
}

/* Reads straight into the part's buffer, whose size comes from the authenticated record. */
static bool read_part(const struct database *database, int64_t id, size_t part,
                      struct cache_entry *entry, struct error *error)
{
    struct buffer *content = &entry->parts[part];
    const char *name = cache_part_names[part];
    int size = (int)entry->record.part_sizes[part];
    sqlite3_blob *blob;

    if (sqlite3_blob_open(database->handle, "main", "entries", name, id, 0, &blob) != SQLITE_OK)
        return database_error(database, error);

    bool ok = sqlite3_blob_bytes(blob) == size ||
              error_set(error, REASON_PART_TAMPERED, "the entry's %s has changed size", name);

    if (ok && size > 0) {
        ok = buffer_reserve(content, (size_t)size, error) &&
             (sqlite3_blob_read(blob, content->data, size, 0) == SQLITE_OK ||
              database_error(database, error));
        content->size = ok ? (size_t)size : 0;
    }
    sqlite3_blob_close(blob);
    return ok;
}

static bool select_by_key(const struct database *database, const char *sql,
                          const struct cache_key *key, sqlite3_stmt **row, bool *found,
                          struct error *error)
{
    return database_prepare(database, sql, row, error) &&
           (row_bind_key(*row, key) || database_error(database, error)) &&
           database_step(database, *row, found, error);
}

/* Says why a lookup missed. These columns are not authenticated, so they shape only the message. */
static void describe_miss(const struct database *database, const struct cache_key *key,
                          struct error *error)
{
    static const char sql[] =
        "SELECT 1 FROM entries WHERE digest = ?1 AND profile != ?2 AND ptx_sm = ?3";
    sqlite3_stmt *row = NULL;
    bool found;

    if (!select_by_key(database, sql, key, &row, &found, error) || !found)
        error_format(error, REASON_ENTRY_MISSING, "the cache has no entry for it");
    else
        error_format(error, REASON_ENTRY_MISSING, "it was added, but not for the profile `%s`",
                     profile_names[key->profile]);
    sqlite3_finalize(row);
}

bool row_fetch(const struct database *database, const struct config *config,
               const struct cache_key *key, size_t part_count, struct cache_entry *entry,
               struct error *error)
{
    static const char sql[] = ROW_SELECT "WHERE digest = ?1 AND profile = ?2 AND ptx_sm = ?3";
    struct keyring keyring;
    sqlite3_stmt *row = NULL;
    bool found = false;
    bool ok = row_begin(database, config, false, &keyring, error) &&
              select_by_key(database, sql, key, &row, &found, error);

    if (ok && !found)
        describe_miss(database, key, error);
    ok = ok && found && row_authenticate(row, &keyring, key, &entry->record, error);
    for (size_t part = 0; ok && part < part_count; part++)
        ok = read_part(database, sqlite3_column_int64(row, ROW_ID), part, entry, error);
    sqlite3_finalize(row);
    return row_end(database, &keyring, ok, error);
}
