#include "cache/write/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "cache/parts.h"
#include "cache/record.h"
#include "cache/row.h"
#include "cache/write/lock.h"
#include "common/crypto.h"
#include "common/file.h"

#define DRAFT_FILE DATABASE_FILE ".new"

enum {
    COPY_STEP_BYTES = 1 << 30,
    /* Up to here each file is synced by itself. Past it, one sync of the whole disk is quicker. */
    FEW_FILES = 16,
};

/* An id is never used again, so a decision about one cannot hit an entry that has changed since. */
static const char schema[] = "PRAGMA auto_vacuum = FULL; BEGIN; "
                             "CREATE TABLE entries ("
                             "id INTEGER PRIMARY KEY AUTOINCREMENT, "
                             "digest BLOB NOT NULL, profile TEXT NOT NULL, "
                             "ptx_sm INTEGER NOT NULL, bounds INTEGER NOT NULL, "
                             "key_id BLOB NOT NULL, tag BLOB NOT NULL, record BLOB NOT NULL, "
                             "file INTEGER NOT NULL, "
                             "UNIQUE (digest, profile, ptx_sm, bounds))";

/* For a failure that has just set errno. It is always false. */
static bool note_failure(struct draft *draft)
{
    draft->disk_is_full = errno == ENOSPC || errno == EDQUOT;
    return false;
}

static bool fail_on(struct draft *draft, const char *action, const char *path, struct error *error)
{
    file_format_error(error, action, path);
    return note_failure(draft);
}

static bool execute(struct draft *draft, const char *sql, struct error *error)
{
    return database_execute(&draft->database, sql, error) || note_failure(draft);
}

bool draft_run(struct draft *draft, sqlite3_stmt *statement, bool bound, struct error *error)
{
    bool ok = (bound && sqlite3_step(statement) == SQLITE_DONE) ||
              database_error(&draft->database, error) || note_failure(draft);

    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return ok;
}

/* The key exists before the index does, so no reader finds a cache without its key. */
static bool open_base(struct draft *draft, struct error *error)
{
    const char *key_file = draft->base.config->key_file;

    if (snapshot_refresh(&draft->base, error))
        return true;
    snapshot_close(&draft->base);
    return error->reason == REASON_CACHE_MISSING && keyring_create(key_file, error) &&
           keyring_load(key_file, &draft->base.keyring, error);
}

static bool clear_litter(const struct draft *draft, struct error *error)
{
    return (unlink(draft->path) == 0 || errno == ENOENT ||
            file_error(error, "remove", draft->path)) &&
           sweep_parts(draft->writer->config, error);
}

/* So that root's turn does not lock the owner out. Another writer's file has its rights already. */
static bool share_lock_file(const struct draft *draft, struct error *error)
{
    struct rights rights = draft->rights;
    struct stat status;

    rights.mode |= S_IWUSR;
    return fstat(draft->writer->lock_file, &status) != 0 || status.st_nlink != 1 ||
           status.st_uid != geteuid() ||
           rights_apply(&rights, draft->writer->lock_file, "the cache's " LOCK_FILE, error);
}

static bool create_file(struct draft *draft, struct error *error)
{
    const char *base = draft->base.database.path;

    /* The mark may not have outlived a loss of power. */
    if ((lock_marks_litter(draft->writer) || access(draft->path, F_OK) == 0) &&
        !clear_litter(draft, error))
        return false;
    if (!lock_mark_litter(draft->writer, true, error))
        return note_failure(draft);
    draft->descriptor = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (draft->descriptor < 0)
        return fail_on(draft, "create", draft->path, error);
    return rights_read(base ? base : draft->path, &draft->rights, error) &&
           share_lock_file(draft, error) &&
           rights_apply(&draft->rights, draft->descriptor, draft->path, error);
}

/* Anyone may search it, since the cache's folder and each file have rights of their own. */
static bool open_parts_folder(struct draft *draft, struct error *error)
{
    char *path = text_format(error, "%s/" PARTS_FOLDER, draft->writer->config->cache);
    struct rights rights = {
        draft->rights.owner, draft->rights.group, draft->rights.mode | 0755, {0}};

    if (!path)
        return false;

    bool is_new = mkdir(path, 0700) == 0;

    if (is_new || errno == EEXIST)
        draft->parts_folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    bool ok = (draft->parts_folder >= 0 || fail_on(draft, "open", path, error)) &&
              ((!is_new && draft->base.database.format == DATABASE_FORMAT_VERSION) ||
               rights_apply(&rights, draft->parts_folder, path, error));

    free(path);
    return ok;
}

static bool copy_base(struct draft *draft, struct error *error)
{
    struct stat status;
    ssize_t count;
    int base;

    if (!file_open(draft->base.database.path, &base, &status, error))
        return false;
    draft->writer->index_bytes = (uint64_t)status.st_size;
    do
        count = TEMP_FAILURE_RETRY(sendfile(draft->descriptor, base, NULL, COPY_STEP_BYTES));
    while (count > 0);

    bool ok = count == 0 || fail_on(draft, "write", draft->path, error);

    close(base);
    return ok;
}

static bool create_schema(struct draft *draft, struct error *error)
{
    char marks[96];

    snprintf(marks, sizeof(marks), "PRAGMA application_id = %d; PRAGMA user_version = %d",
             DATABASE_APPLICATION_ID, DATABASE_FORMAT_VERSION);
    return execute(draft, schema, error) && execute(draft, marks, error);
}

bool draft_begin(struct writer *writer, struct draft *draft, struct error *error)
{
    static const char insert[] =
        "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    const struct config *config = writer->config;

    *draft = (struct draft){
        .writer = writer,
        .base = {.config = config, .access = DATABASE_RECOVERING},
        .path = text_format(error, "%s/" DRAFT_FILE, config->cache),
        .descriptor = -1,
        .parts_folder = -1,
    };
    if (!draft->path || !open_base(draft, error) || !create_file(draft, error) ||
        !open_parts_folder(draft, error))
        return false;

    int64_t format = draft->base.database.format;
    bool is_copy = format == DATABASE_FORMAT_VERSION;

    return (!is_copy || copy_base(draft, error)) &&
           database_open(config, DRAFT_FILE, DATABASE_DRAFT, &draft->database, error) &&
           (is_copy ? execute(draft, "BEGIN", error) : create_schema(draft, error)) &&
           database_prepare(&draft->database, insert, &draft->insert, error) &&
           (format != 1 || draft_migrate(draft, error));
}

static bool fill_parts(struct draft *draft, struct file_draft *file,
                       const struct cache_entry *entry, struct error *error)
{
    if (!rights_apply(&draft->rights, file->descriptor, file->path, error))
        return false;
    for (size_t part = 0; part < PART_COUNT; part++) {
        if (!file_draft_append(file, buffer_bytes(&entry->parts[part]), error))
            return note_failure(draft);
    }
    return ++draft->new_file_count > FEW_FILES || fsync(file->descriptor) == 0 ||
           fail_on(draft, "write", file->path, error);
}

bool draft_write_parts(struct draft *draft, const struct cache_entry *entry, uint64_t *file,
                       struct error *error)
{
    struct file_draft out = {.descriptor = -1};

    if (!crypto_random(file, sizeof(*file), error) ||
        !(out.path = parts_path(draft->writer->config, *file, error)))
        return false;
    out.descriptor = openat(draft->parts_folder, basename(out.path),
                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    bool ok = out.descriptor >= 0 ? fill_parts(draft, &out, entry, error)
                                  : fail_on(draft, "create", out.path, error);

    file_draft_discard(&out);
    return ok;
}

/* Parameters count from 1, in the order of the columns. */
static bool bind_bytes(sqlite3_stmt *insert, enum row_column column, const void *data, size_t size)
{
    return sqlite3_bind_blob64(insert, (int)column + 1, data, size, SQLITE_STATIC) == SQLITE_OK;
}

bool draft_write_row(struct draft *draft, const int64_t *id, const struct cache_record *record,
                     struct bytes sources, uint64_t file, struct error *error)
{
    const struct host_key *key = &draft->base.keyring.keys[0];
    sqlite3_stmt *insert = draft->insert;
    struct buffer encoded = {0};
    struct digest tag;
    bool ok = record_encode(record, sources, &encoded, error) &&
              host_key_tag(key, buffer_bytes(&encoded), &tag, error) &&
              draft_run(draft, insert,
                        (!id || !sqlite3_bind_int64(insert, ROW_ID + 1, *id)) &&
                            row_bind_key(insert, ROW_DIGEST + 1, &record->key) &&
                            bind_bytes(insert, ROW_KEY_ID, key->id, KEY_ID_BYTES) &&
                            bind_bytes(insert, ROW_TAG, tag.bytes, DIGEST_BYTES) &&
                            bind_bytes(insert, ROW_RECORD, encoded.data, encoded.size) &&
                            !sqlite3_bind_int64(insert, ROW_FILE + 1, (int64_t)file),
                        error);

    buffer_free(&encoded);
    return ok;
}

static bool sync_parts(const struct draft *draft)
{
    if (draft->new_file_count > FEW_FILES)
        return syncfs(draft->parts_folder) == 0;
    /* Some file systems cannot sync a folder. */
    return draft->new_file_count == 0 || fsync(draft->parts_folder) == 0 || errno == EINVAL;
}

static bool publish(struct draft *draft, struct error *error)
{
    const char *folder = draft->writer->config->cache;

    if (!execute(draft, "COMMIT", error))
        return false;
    if (!sync_parts(draft))
        return fail_on(draft, "sync", folder, error);

    struct file_draft index = {draft->descriptor, text_format(error, "%s/" DATABASE_FILE, folder),
                               text_format(error, "%s", draft->path)};

    draft->descriptor = -1;
    if (index.path && index.temporary_path)
        return file_draft_commit(&index, true, error) || note_failure(draft);
    file_draft_discard(&index);
    return false;
}

bool draft_end(struct draft *draft, bool ok, struct error *error)
{
    bool was_started = draft->descriptor >= 0;
    struct error failure;

    sqlite3_finalize(draft->insert);
    ok = ok && publish(draft, error);
    if (ok && draft->base.database.format == 1)
        migrate_drop_journal(&draft->base.database);
    database_close(&draft->database);
    snapshot_close(&draft->base);
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->parts_folder >= 0)
        close(draft->parts_folder);

    /* If this fails the mark stays, so the next writer tries again. */
    bool is_tidy =
        !was_started || (((ok && !draft->leaves_litter) || clear_litter(draft, &failure)) &&
                         lock_mark_litter(draft->writer, false, &failure));

    if (ok && !is_tidy)
        draft->writer->notify("unused files stay until the next change: %s", failure.message);
    buffer_free(&draft->rights.acl);
    free(draft->path);
    return ok;
}
