#include "cache/row.h"
#include "cache/sources.h"
#include "cache/store.h"
#include "cache/write/draft.h"
#include "cache/write/lock.h"
#include "common/file.h"

/* Under the lock, since another process may have been quicker. */
static bool create_unless_made(struct writer *writer, struct error *error)
{
    struct store store;
    struct draft draft;

    if (store_open(writer->config, &store, error)) {
        store_close(&store);
        return true;
    }
    return error->reason == REASON_CACHE_MISSING &&
           draft_end(&draft, draft_begin(writer, &draft, error), error);
}

bool writer_create(struct writer *writer, struct error *error)
{
    bool ok = file_make_folder(writer->config->cache, 0750, error) && lock_take(writer, error) &&
              create_unless_made(writer, error);

    lock_release(writer);
    return ok;
}

/* Fails as a lookup would, and gives the record and the file. Free `held` after a failure too. */
static bool find_held(struct draft *draft, const struct cache_key *key, struct cache_entry *held,
                      uint64_t *file, struct error *error)
{
    sqlite3_stmt *row = NULL;
    bool ok = row_find(&draft->database, key, &row, error) &&
              row_authenticate(row, &draft->base.keyring, key, held, error);

    *file = ok ? row_file(row) : 0;
    sqlite3_finalize(row);
    return ok;
}

static bool put_entry(struct draft *draft, const struct cache_entry *entry, struct error *error)
{
    struct cache_entry held = {0};
    uint64_t file;
    bool changed;
    bool is_held = find_held(draft, &entry->record.key, &held, &file, error);
    bool is_new = !is_held && error->reason == REASON_ENTRY_MISSING;

    if (!is_held)
        held.sources.size = 0;
    draft->leaves_litter |= !is_new;

    bool ok =
        (is_held || is_new || store_is_damage(error->reason)) &&
        sources_merge(&held.sources, buffer_bytes(&entry->sources), &changed, error) &&
        draft_write_parts(draft, entry, &file, error) &&
        draft_write_row(draft, NULL, &entry->record, buffer_bytes(&held.sources), file, error);

    cache_entry_free(&held);
    return ok;
}

static bool note_sources(struct draft *draft, const struct source_note *note, struct error *error)
{
    struct cache_entry held = {0};
    uint64_t file;
    bool changed;
    bool ok = find_held(draft, &note->key, &held, &file, error) &&
              sources_merge(&held.sources, buffer_bytes(&note->sources), &changed, error);

    held.record.first_source_only = false;
    ok = ok && draft_write_row(draft, NULL, &held.record, buffer_bytes(&held.sources), file, error);
    cache_entry_free(&held);
    return ok;
}

/* One of the two arrays has `count` elements, and the other is NULL. */
static bool publish_all(struct writer *writer, const struct cache_entry *entries,
                        const struct source_note *notes, size_t count, struct error *error)
{
    struct draft draft;

    if (!lock_take(writer, error))
        return false;

    bool ok = draft_begin(writer, &draft, error);

    for (size_t i = 0; ok && i < count; i++)
        ok = entries ? put_entry(&draft, &entries[i], error)
                     : note_sources(&draft, &notes[i], error);
    ok = draft_end(&draft, ok, error);
    lock_release(writer);
    return ok;
}

bool writer_put(struct writer *writer, const struct cache_entry *entries, size_t count,
                struct error *error)
{
    return publish_all(writer, entries, NULL, count, error);
}

bool writer_note(struct writer *writer, const struct source_note *notes, size_t count,
                 struct error *error)
{
    return publish_all(writer, NULL, notes, count, error);
}
