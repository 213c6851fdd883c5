#include "tools/pipeline/pipeline.h"

#include <stdlib.h>

#include "cache/record.h"

/* Bounds on memory, on what a kill throws away, and on how long a commit keeps readers waiting. */
enum {
    BATCH_LIMIT_ENTRIES = 256,
    BATCH_LIMIT_BYTES = 16 << 20,
};

bool batch_open(struct batch *batch, const struct config *config, damage_reporter *report_damage,
                struct error *error)
{
    *batch = (struct batch){.report_damage = report_damage};
    return store_open(config, true, &batch->store, error);
}

static bool flush(struct batch *batch, struct error *error)
{
    bool ok = batch->pending_count == 0 ||
              store_put(&batch->store, batch->pending, batch->pending_count, error);

    for (size_t i = 0; i < batch->pending_count; i++) {
        batch->stored_count += ok;
        batch->stored_patched_count += ok && batch->pending[i].record.protected_count;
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

    if (!slot) {
        cache_entry_free(entry);
        return false;
    }
    *slot = *entry;
    *entry = (struct cache_entry){0};
    batch->pending_bytes += record_total_bytes(&slot->record);
    return (batch->pending_count < BATCH_LIMIT_ENTRIES &&
            batch->pending_bytes < BATCH_LIMIT_BYTES) ||
           flush(batch, error);
}

bool batch_close(struct batch *batch, struct error *error)
{
    bool ok = flush(batch, error);

    store_close(&batch->store);
    return ok;
}

bool batch_find(struct batch *batch, const struct cache_key *key, struct cache_record *record,
                bool *found, struct error *error)
{
    struct cache_entry entry;

    for (size_t i = batch->pending_count; i-- > 0;) {
        *found = cache_key_equal(&batch->pending[i].record.key, key);
        *record = batch->pending[i].record;
        if (*found)
            return true;
    }
    *found = store_get(&batch->store, key, &entry, error);
    *record = entry.record;
    cache_entry_free(&entry);
    if (*found || error->reason == REASON_ENTRY_MISSING)
        return true;
    if (!store_is_damage(error->reason))
        return false;
    batch->report_damage(key, error);
    return true;
}
