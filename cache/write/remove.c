/*
 * A new index needs room, which a full disk lacks. Emptying an entry's file needs none, frees some,
 * and readers take it for a removal. The row goes with the next index that fits.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cache/parts.h"
#include "cache/row.h"
#include "cache/write/draft.h"
#include "cache/write/lock.h"
#include "common/file.h"

static bool select_id(const struct database *database, int64_t id, sqlite3_stmt **row, bool *found,
                      struct error *error)
{
    return row_select(database, "WHERE id = ?", row, error) &&
           (!sqlite3_bind_int64(*row, 1, id) || database_error(database, error)) &&
           database_step(database, *row, found, error);
}

static bool delete_row(struct draft *draft, sqlite3_stmt *deletion, int64_t id, struct error *error)
{
    return draft_run(draft, deletion, !sqlite3_bind_int64(deletion, 1, id), error);
}

static bool keep_sources(struct draft *draft, const struct reduction *reduction,
                         struct error *error)
{
    sqlite3_stmt *row = NULL;
    struct cache_entry held = {0};
    struct cache_key key;
    struct error fault;
    bool found = false;
    bool ok = select_id(&draft->database, reduction->id, &row, &found, error) &&
              (!found || row_judge(row, &draft->base.keyring, &key, &held, &fault, error));
    uint64_t file = found ? row_file(row) : 0;

    sqlite3_finalize(row);
    if (ok && found && fault.reason == REASON_NONE)
        ok = draft_write_row(draft, NULL, &held.record, buffer_bytes(&reduction->sources), file,
                             error);
    cache_entry_free(&held);
    return ok;
}

static bool delete_emptied(struct draft *draft, sqlite3_stmt *deletion, struct error *error)
{
    sqlite3_stmt *row = NULL;
    struct stat status;
    bool found = true;
    bool ok = row_select(&draft->database, "ORDER BY id", &row, error);

    while (ok && (ok = database_step(&draft->database, row, &found, error)) && found)
        ok = parts_examine(draft->writer->config, row_file(row), &status, error) &&
             (!parts_are_removed(&status) ||
              delete_row(draft, deletion, sqlite3_column_int64(row, ROW_ID), error));
    sqlite3_finalize(row);
    return ok;
}

static bool publish_reduced(struct writer *writer, const struct reduction *reductions, size_t count,
                            bool *disk_is_full, struct error *error)
{
    struct draft draft;
    sqlite3_stmt *deletion = NULL;
    bool ok =
        draft_begin(writer, &draft, error) &&
        database_prepare(&draft.database, "DELETE FROM entries WHERE id = ?", &deletion, error);

    for (size_t i = 0; ok && i < count; i++)
        ok = reductions[i].sources.size ? keep_sources(&draft, &reductions[i], error)
                                        : delete_row(&draft, deletion, reductions[i].id, error);
    ok = ok && delete_emptied(&draft, deletion, error);
    sqlite3_finalize(deletion);
    draft.leaves_litter = true;
    ok = draft_end(&draft, ok, error);
    *disk_is_full = draft.disk_is_full;
    return ok;
}

static bool empty_file(const struct config *config, uint64_t file, struct error *error)
{
    char *path = parts_path(config, file, error);

    if (!path)
        return false;

    int descriptor =
        open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
    bool ok = (descriptor >= 0 && fsync(descriptor) == 0) || file_error(error, "empty", path);

    if (descriptor >= 0)
        close(descriptor);
    free(path);
    return ok;
}

/* `error` holds the first failure, which stands if this cannot do better. */
static bool empty_files(const struct config *config, const struct reduction *reductions,
                        size_t count, struct error *error)
{
    struct snapshot index = {.config = config, .access = DATABASE_IMMUTABLE};
    bool removes_any = false;
    bool ok = snapshot_refresh(&index, error) && index.database.format == DATABASE_FORMAT_VERSION;

    for (size_t i = 0; ok && i < count; i++) {
        sqlite3_stmt *row = NULL;
        bool found = false;

        if (reductions[i].sources.size)
            continue;
        removes_any = true;
        ok = select_id(&index.database, reductions[i].id, &row, &found, error) &&
             (!found || empty_file(config, row_file(row), error));
        sqlite3_finalize(row);
    }
    snapshot_close(&index);
    return ok && removes_any;
}

static bool reduce(struct writer *writer, const struct reduction *reductions, size_t count,
                   struct error *error)
{
    bool disk_is_full;

    if (publish_reduced(writer, reductions, count, &disk_is_full, error))
        return true;
    if (!disk_is_full || !empty_files(writer->config, reductions, count, error))
        return false;
    if (!publish_reduced(writer, reductions, count, &disk_is_full, error))
        writer->notify(
            "the entries are gone, but the index stays as it was until a later removal: %s",
            error->message);
    return true;
}

bool writer_reduce(struct writer *writer, const struct reduction *reductions, size_t count,
                   struct error *error)
{
    bool ok = lock_take(writer, error) && reduce(writer, reductions, count, error);

    lock_release(writer);
    return ok;
}
