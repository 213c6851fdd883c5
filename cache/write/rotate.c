#include <string.h>

#include "cache/row.h"
#include "cache/write/draft.h"
#include "cache/write/lock.h"

static bool reseal_row(struct draft *draft, sqlite3_stmt *row, sqlite3_stmt *update,
                       struct rotation *rotation, struct error *error)
{
    const struct host_key *newest = &draft->base.keyring.keys[0];
    struct cache_entry entry = {0};
    struct cache_key key;
    struct error fault;
    struct digest tag;
    bool ok = row_judge(row, &draft->base.keyring, &key, &entry, &fault, error);

    cache_entry_free(&entry);
    if (!ok || fault.reason != REASON_NONE) {
        rotation->skipped_count++;
        return ok;
    }
    rotation->resealed_count++;
    return host_key_tag(newest, database_column(row, ROW_RECORD), &tag, error) &&
           draft_run(draft, update,
                     !sqlite3_bind_blob(update, 1, newest->id, KEY_ID_BYTES, SQLITE_STATIC) &&
                         !sqlite3_bind_blob(update, 2, tag.bytes, DIGEST_BYTES, SQLITE_STATIC) &&
                         !sqlite3_bind_int64(update, 3, sqlite3_column_int64(row, ROW_ID)),
                     error);
}

static bool reseal_rows(struct writer *writer, struct rotation *rotation, struct error *error)
{
    struct draft draft;
    sqlite3_stmt *row = NULL;
    sqlite3_stmt *update = NULL;
    bool found = true;
    bool ok =
        draft_begin(writer, &draft, error) &&
        row_select(&draft.database, "ORDER BY id", &row, error) &&
        database_prepare(&draft.database, "UPDATE entries SET key_id = ?, tag = ? WHERE id = ?",
                         &update, error);

    *rotation = (struct rotation){0};
    while (ok && (ok = database_step(&draft.database, row, &found, error)) && found)
        ok = reseal_row(&draft, row, update, rotation, error);
    sqlite3_finalize(row);
    sqlite3_finalize(update);
    return draft_end(&draft, ok, error);
}

/* The key file holds both keys until the index is published, so a kill at any point is harmless. */
static bool finish_rotation(struct writer *writer, struct keyring *keyring,
                            struct rotation *rotation, struct error *error)
{
    if (!reseal_rows(writer, rotation, error))
        return false;
    keyring->count = 1;
    memcpy(rotation->key_id, keyring->keys[0].id, KEY_ID_BYTES);
    return keyring_save(writer->config->key_file, keyring, error);
}

bool writer_rotate_key(struct writer *writer, struct rotation *rotation, struct error *error)
{
    const char *key_file = writer->config->key_file;
    struct keyring keyring;
    bool ok = lock_take(writer, error) && keyring_load(key_file, &keyring, error) &&
              (keyring.count == 1 || finish_rotation(writer, &keyring, rotation, error)) &&
              keyring_push(&keyring, error) && keyring_save(key_file, &keyring, error) &&
              finish_rotation(writer, &keyring, rotation, error);

    keyring_wipe(&keyring);
    lock_release(writer);
    return ok;
}
