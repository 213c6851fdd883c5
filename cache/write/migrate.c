/*
 * Format 1 kept the parts in the database, and changed that in place. The old file is only read
 * here, under a lock that keeps earlier releases from writing, so an interruption leaves it whole.
 */
#include <stdlib.h>
#include <unistd.h>

#include "cache/pack.h"
#include "cache/record.h"
#include "cache/row.h"
#include "cache/write/draft.h"
#include "common/file.h"

static bool read_stored_parts(const struct database *old, int64_t id, struct cache_entry *entry,
                              struct error *error)
{
    static const char sql[] =
        "SELECT gaps, roster, manifest, payload, original FROM entries WHERE id = ?";
    sqlite3_stmt *row = NULL;
    bool found = false;
    bool ok = database_prepare(old, sql, &row, error) &&
              (!sqlite3_bind_int64(row, 1, id) || database_error(old, error)) &&
              database_step(old, row, &found, error);

    for (int part = 0; ok && found && part < PART_COUNT; part++) {
        struct bytes content = database_column(row, part);

        ok = (sqlite3_errcode(old->handle) != SQLITE_NOMEM || error_no_memory(error)) &&
             buffer_append(&entry->parts[part], content.data, content.size, error);
    }
    sqlite3_finalize(row);
    return ok;
}

/* Under its old seal, so it is refused as before, and works again if the right key is restored. */
static bool carry_over(struct draft *draft, sqlite3_stmt *row, struct error *error)
{
    struct cache_entry entry = {0};
    uint64_t file;
    bool bound = true;
    bool ok = read_stored_parts(&draft->base.database, sqlite3_column_int64(row, ROW_ID), &entry,
                                error) &&
              draft_write_parts(draft, &entry, &file, error);

    cache_entry_free(&entry);
    for (int column = 0; ok && bound && column < ROW_FILE; column++)
        bound = !sqlite3_bind_value(draft->insert, column + 1, sqlite3_column_value(row, column));
    return ok && draft_run(draft, draft->insert,
                           bound && !sqlite3_bind_int64(draft->insert, ROW_FILE + 1, (int64_t)file),
                           error);
}

static bool is_fault_of_entry(enum reason reason)
{
    return reason == REASON_PART_TAMPERED || reason == REASON_VERIFY_FAILED ||
           reason == REASON_CACHE_CORRUPT;
}

/* The id stays, since the caller may have chosen entries by it. */
static bool migrate_row(struct draft *draft, sqlite3_stmt *row, struct error *error)
{
    int64_t id = sqlite3_column_int64(row, ROW_ID);
    struct cache_entry entry = {0};
    struct cache_key key;
    struct error fault;
    uint64_t file;
    bool ok = row_judge(row, &draft->base.keyring, &key, &entry, &fault, error);

    if (ok && fault.reason != REASON_NONE)
        ok = carry_over(draft, row, error);
    else if (ok && row_read_parts(&draft->base.database, row, PART_COUNT, &entry, error) &&
             entry_check_parts(&entry, PART_COUNT, error) && entry_repack(&entry, error))
        ok = draft_write_parts(draft, &entry, &file, error) &&
             draft_write_row(draft, &id, &entry.record, buffer_bytes(&entry.sources), file, error);
    else if (ok)
        ok = is_fault_of_entry(error->reason) && carry_over(draft, row, error);
    cache_entry_free(&entry);
    return ok;
}

bool draft_migrate(struct draft *draft, struct error *error)
{
    const struct database *old = &draft->base.database;
    sqlite3_stmt *row = NULL;
    bool found = true;
    bool ok = row_select(old, "ORDER BY id", &row, error);

    draft->writer->notify("converting %s to format %d, which earlier releases cannot read",
                          draft->writer->config->cache, DATABASE_FORMAT_VERSION);
    while (ok && (ok = database_step(old, row, &found, error)) && found)
        ok = migrate_row(draft, row, error);
    sqlite3_finalize(row);
    return ok || error_context(error, "it stays in format 1, as it could not be converted");
}

/* An earlier release may have begun one, and would play it back into the new index if killed. */
void migrate_drop_journal(const struct database *old)
{
    struct error ignored;
    char *journal = text_format(&ignored, "%s-journal", old->path);

    if (journal)
        unlink(journal);
    free(journal);
}
