#include "cache/row.h"

#include <stdio.h>
#include <string.h>

#include "cache/record.h"
#include "common/crypto.h"

bool row_select(const struct database *database, const char *clauses, sqlite3_stmt **row,
                struct error *error)
{
    bool is_old = database->format == 1;
    char sql[256];

    snprintf(sql, sizeof(sql),
             "SELECT id, digest, profile, ptx_sm, %s bounds, key_id, tag, record, %s file "
             "FROM entries %s",
             is_old ? "0 AS" : "", is_old ? "NULL AS" : "", clauses);
    return database_prepare(database, sql, row, error);
}

bool row_bind_key(sqlite3_stmt *statement, int first, const struct cache_key *key)
{
    const char *profile = profile_names[key->profile];

    return !sqlite3_bind_blob(statement, first, key->digest.bytes, DIGEST_BYTES, SQLITE_STATIC) &&
           !sqlite3_bind_text(statement, first + 1, profile, -1, SQLITE_STATIC) &&
           !sqlite3_bind_int64(statement, first + 2, key->ptx_sm) &&
           !sqlite3_bind_int64(statement, first + 3, key->bounds);
}

static bool select_by_key(const struct database *database, const char *clauses,
                          const struct cache_key *key, sqlite3_stmt **row, bool *found,
                          struct error *error)
{
    return row_select(database, clauses, row, error) &&
           (row_bind_key(*row, 1, key) || database_error(database, error)) &&
           database_step(database, *row, found, error);
}

/* Says why a lookup missed. These columns are not authenticated, so they shape only the message. */
static void describe_miss(const struct database *database, const struct cache_key *key,
                          struct error *error)
{
    static const char nearest[] =
        "WHERE digest = ?1 AND ptx_sm = ?3 ORDER BY profile != ?2, bounds != ?4 LIMIT 1";
    sqlite3_stmt *row = NULL;
    bool found;

    if (!select_by_key(database, nearest, key, &row, &found, error) || !found)
        error_format(error, REASON_ENTRY_MISSING, "the cache has no entry for it");
    else if (sqlite3_column_int64(row, ROW_BOUNDS) != key->bounds)
        error_format(
            error, REASON_ENTRY_MISSING,
            "it was added with `bounds = %s`, but not with `bounds = %s`",
            bounds_mode_names[(uint64_t)sqlite3_column_int64(row, ROW_BOUNDS) % BOUNDS_MODE_COUNT],
            bounds_mode_names[key->bounds]);
    else
        error_format(error, REASON_ENTRY_MISSING, "it was added, but not for the profile `%s`",
                     profile_names[key->profile]);
    sqlite3_finalize(row);
}

bool row_find(const struct database *database, const struct cache_key *key, sqlite3_stmt **row,
              struct error *error)
{
    static const char exact[] =
        "WHERE digest = ?1 AND profile = ?2 AND ptx_sm = ?3 AND bounds = ?4";
    bool found;

    if (!select_by_key(database, exact, key, row, &found, error))
        return false;
    if (!found)
        describe_miss(database, key, error);
    return found;
}

bool row_authenticate(sqlite3_stmt *row, const struct keyring *keyring, const struct cache_key *key,
                      struct cache_entry *entry, struct error *error)
{
    const struct host_key *host_key = keyring_find(keyring, database_column(row, ROW_KEY_ID));
    struct bytes tag = database_column(row, ROW_TAG);
    struct bytes encoded = database_column(row, ROW_RECORD);
    struct digest expected;

    /* Without memory a column reads as empty, which must not get a good entry removed. */
    if (sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM)
        return error_no_memory(error);
    if (!host_key)
        return error_set(error, REASON_ENTRY_FOREIGN, "the entry was sealed with another key");
    if (!host_key_tag(host_key, encoded, &expected, error))
        return false;
    if (tag.size != DIGEST_BYTES || !crypto_equal(tag.data, expected.bytes, DIGEST_BYTES))
        return error_set(error, REASON_ENTRY_TAMPERED, "the entry does not match its HMAC");
    if (!record_decode(encoded, &entry->record, &entry->sources, error))
        return false;
    if (!cache_key_equal(&entry->record.key, key))
        return error_set(error, REASON_ENTRY_MISPLACED,
                         "the entry was made for another module, architecture or profile");
    return true;
}

static bool read_digest(sqlite3_stmt *row, struct digest *digest)
{
    bool is_blob = sqlite3_column_type(row, ROW_DIGEST) == SQLITE_BLOB;
    struct bytes value = database_column(row, ROW_DIGEST);

    if (value.size == DIGEST_BYTES)
        memcpy(digest->bytes, value.data, DIGEST_BYTES);
    return is_blob && value.size == DIGEST_BYTES;
}

static bool read_number(sqlite3_stmt *row, int column, uint32_t *number)
{
    bool is_integer = sqlite3_column_type(row, column) == SQLITE_INTEGER;
    int64_t value = sqlite3_column_int64(row, column);

    *number = (uint32_t)value;
    return is_integer && value == *number;
}

static bool read_profile(sqlite3_stmt *row, enum profile *profile)
{
    bool is_text = sqlite3_column_type(row, ROW_PROFILE) == SQLITE_TEXT;
    const char *name = (const char *)sqlite3_column_text(row, ROW_PROFILE);
    unsigned index = 0;
    bool is_known = name && name_lookup(profile_names, PROFILE_COUNT, name, &index) &&
                    strcmp(name, profile_names[index]) == 0;

    *profile = (enum profile)index;
    return is_text && is_known;
}

bool row_judge(sqlite3_stmt *row, const struct keyring *keyring, struct cache_key *key,
               struct cache_entry *entry, struct error *fault, struct error *error)
{
    *key = (struct cache_key){0};
    *fault = (struct error){REASON_NONE, ""};
    if (!read_digest(row, &key->digest) || !read_profile(row, &key->profile) ||
        !read_number(row, ROW_PTX_SM, &key->ptx_sm) ||
        !read_number(row, ROW_BOUNDS, &key->bounds) || key->bounds >= BOUNDS_MODE_COUNT)
        error_format(fault, REASON_ENTRY_MISPLACED, "the entry's lookup key is malformed");
    else if (row_authenticate(row, keyring, key, entry, fault))
        return true;
    if (sqlite3_errcode(sqlite3_db_handle(row)) == SQLITE_NOMEM)
        return error_no_memory(error);
    *error = *fault;
    return fault->reason != REASON_CRYPTO && fault->reason != REASON_NO_MEMORY;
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

bool row_read_parts(const struct database *database, sqlite3_stmt *row, size_t count,
                    struct cache_entry *entry, struct error *error)
{
    /* Most pages are read once, and each page that is kept is fresh memory to fault in. */
    bool ok = database_execute(database, "PRAGMA cache_size = 8", error);

    for (size_t part = 0; ok && part < count; part++)
        ok = read_part(database, sqlite3_column_int64(row, ROW_ID), part, entry, error);
    return ok;
}
