#include "tools/pipeline/pipeline.h"

#include <stdlib.h>

#include "cache/record.h"

/* Bounds on memory, on what a kill throws away, and on how long other writers wait. */
enum {
    BATCH_LIMIT_BYTES = 16 << 20,
    BATCH_LEAST_ENTRIES = 256,
    /* A commit copies the index, so it waits for more entries as that grows. */
    INDEX_BYTES_PER_ENTRY = 2048,
};

bool batch_open(struct batch *batch, const struct config *config, writer_notifier *notify,
                struct error *error)
{
    *batch = (struct batch){.writer = writer_make(config, notify)};
    if (store_open(config, &batch->store, error) ||
        (error->reason == REASON_CACHE_MISSING && writer_create(&batch->writer, error) &&
         store_open(config, &batch->store, error)))
        return true;
    writer_close(&batch->writer);
    return false;
}

static bool flush(struct batch *batch, struct error *error)
{
    bool ok = batch->pending_count == 0 ||
              writer_put(&batch->writer, batch->pending, batch->pending_count, error);

    for (size_t i = 0; i < batch->pending_count; i++) {
        batch->stored_count += ok;
        batch->stored_patched_count += ok && record_has_checks(&batch->pending[i].record);
        cache_entry_free(&batch->pending[i]);
    }
    free(batch->pending);
    batch->pending = NULL;
    batch->pending_count = 0;
    batch->pending_bytes = 0;
    return ok;
}

bool batch_add(struct batch *batch, struct cache_entry *entry, struct error *error)
{
    struct cache_entry *slot = ARRAY_PUSH(batch->pending, batch->pending_count, error);
    uint64_t enough = BATCH_LEAST_ENTRIES + batch->writer.index_bytes / INDEX_BYTES_PER_ENTRY;

    if (!slot) {
        cache_entry_free(entry);
        return false;
    }
    *slot = *entry;
    *entry = (struct cache_entry){0};
    batch->pending_bytes += record_total_bytes(&slot->record);
    return (batch->pending_count < enough && batch->pending_bytes < BATCH_LIMIT_BYTES) ||
           flush(batch, error);
}

bool batch_note(struct batch *batch, const struct cache_key *key, struct bytes sources,
                bool was_found, struct error *error)
{
    struct source_note *note = ARRAY_PUSH(batch->notes, batch->note_count, error);

    if (!note)
        return false;
    note->key = *key;
    note->was_found = was_found;
    return buffer_append(&note->sources, sources.data, sources.size, error);
}

/* So that adding what the cache knows takes no lock and needs no write access. */
static bool is_news(struct batch *batch, const struct source_note *note, bool *news,
                    struct error *error)
{
    struct cache_entry held;
    char digest[DIGEST_TEXT_BYTES];

    *news = false;
    if (store_get_record(&batch->store, &note->key, &held, error)) {
        bool ok = sources_merge(&held.sources, buffer_bytes(&note->sources), news, error);

        cache_entry_free(&held);
        return ok;
    }
    if (error->reason != REASON_ENTRY_MISSING && !store_is_damage(error->reason))
        return false;
    digest_to_text(&note->key.digest, digest);
    return !note->was_found ||
           error_set(error, REASON_ENTRY_MISSING, "module %.12s was removed meanwhile", digest);
}

static bool flush_notes(struct batch *batch, struct error *error)
{
    size_t count = 0;

    for (size_t i = 0; i < batch->note_count; i++) {
        struct source_note note = batch->notes[i];
        bool news;

        if (!is_news(batch, &note, &news, error))
            return false;
        if (news) {
            batch->notes[i] = batch->notes[count];
            batch->notes[count++] = note;
        }
    }
    if (count == 0)
        return true;
    if (writer_has_access(&batch->writer, error))
        return writer_note(&batch->writer, batch->notes, count, error);
    batch->writer.notify("the new sources of cached modules were not recorded: %s", error->message);
    return error->reason == REASON_IO;
}

bool batch_close(struct batch *batch, struct error *error)
{
    bool ok = flush(batch, error) && flush_notes(batch, error);

    for (size_t i = 0; i < batch->note_count; i++)
        buffer_free(&batch->notes[i].sources);
    free(batch->notes);
    store_close(&batch->store);
    writer_close(&batch->writer);
    return ok;
}

bool batch_find(struct batch *batch, const struct cache_key *key, struct cache_record *record,
                bool *found, struct error *error)
{
    struct cache_entry entry;
    char digest[DIGEST_TEXT_BYTES];

    for (size_t i = batch->pending_count; i-- > 0;) {
        *found = cache_key_equal(&batch->pending[i].record.key, key);
        if (*found) {
            *record = batch->pending[i].record;
            return true;
        }
    }
    *found = store_get(&batch->store, key, &entry, error);
    *record = entry.record;
    cache_entry_free(&entry);
    if (*found || error->reason == REASON_ENTRY_MISSING)
        return true;
    if (!store_is_damage(error->reason))
        return false;
    digest_to_text(&key->digest, digest);
    batch->writer.notify("module %.12s: %s [%s]; replacing it", digest, error->message,
                         reason_code(error->reason));
    return true;
}
