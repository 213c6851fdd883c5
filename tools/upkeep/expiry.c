#include "tools/upkeep/expiry.h"

#include <time.h>

#include "tools/upkeep/removal.h"

enum {
    GRACE_SECONDS = 60,
};

struct candidate {
    struct last_use use;
    uint64_t disk_bytes;
};

struct candidates {
    struct candidate *items;
    size_t count;
};

static bool has_limits(const struct config *config)
{
    return config->runtime_max_age_days || config->runtime_max_bytes;
}

/* An entry that a file or a bundle vouches for is there on purpose. */
static bool is_only_from_run_time(const struct store_item *item)
{
    struct bytes rest = item->sources;
    struct source source;

    while (sources_next(&rest, &source)) {
        if (!source_is_run_time(&source))
            return false;
    }
    return item->usable;
}

static int compare_uses(const struct last_use *left, const struct last_use *right)
{
    return left->time != right->time ? COMPARE(left->time, right->time)
                                     : COMPARE(left->id, right->id);
}

static int compare_newest_first(const void *left, const void *right)
{
    return compare_uses(&((const struct candidate *)right)->use,
                        &((const struct candidate *)left)->use);
}

static bool collect(void *context, struct store *store, const struct store_item *item,
                    struct error *error)
{
    struct candidates *candidates = context;

    (void)store;
    if (!is_only_from_run_time(item))
        return true;

    struct candidate *candidate = ARRAY_PUSH(candidates->items, candidates->count, error);

    if (candidate)
        *candidate = (struct candidate){{item->used_time, item->id}, item->disk_bytes};
    return candidate;
}

bool expiry_find_limit(struct store *store, struct last_use *limit, struct error *error)
{
    const struct config *config = store->config;
    int64_t oldest_time = time(NULL) - (int64_t)config->runtime_max_age_days * SECONDS_PER_DAY;
    struct candidates candidates = {0};
    uint64_t total_bytes = 0;
    bool ok = !has_limits(config) || store_walk(store, "", collect, &candidates, error);

    *limit = (struct last_use){INT64_MIN, INT64_MIN};
    ARRAY_SORT(candidates.items, candidates.count, compare_newest_first);
    for (size_t i = 0; i < candidates.count; i++) {
        total_bytes += candidates.items[i].disk_bytes;
        if ((config->runtime_max_bytes && total_bytes > config->runtime_max_bytes) ||
            (config->runtime_max_age_days && candidates.items[i].use.time < oldest_time)) {
            *limit = candidates.items[i].use;
            break;
        }
    }
    free(candidates.items);
    return ok;
}

bool expiry_applies(const struct last_use *limit, const struct store_item *item)
{
    return compare_uses(&(struct last_use){item->used_time, item->id}, limit) <= 0 &&
           is_only_from_run_time(item);
}

struct enforcement {
    struct last_use limit;
    int64_t settled_time;
    struct removal removal;
};

static bool expire(void *context, struct store *store, const struct store_item *item,
                   struct error *error)
{
    struct enforcement *enforcement = context;

    (void)store;
    return !expiry_applies(&enforcement->limit, item) ||
           (int64_t)item->record.added_time > enforcement->settled_time ||
           removal_add(&enforcement->removal, item, "expired", error);
}

bool expiry_enforce(const struct config *config, struct error *error)
{
    struct enforcement enforcement = {.settled_time = time(NULL) - GRACE_SECONDS};
    struct store store;

    if (!has_limits(config))
        return true;

    bool ok = store_open(config, &store, error) &&
              expiry_find_limit(&store, &enforcement.limit, error) &&
              store_walk(&store, "", expire, &enforcement, error) &&
              (!enforcement.removal.count || removal_commit(&enforcement.removal, config, error));

    store_close(&store);
    removal_free(&enforcement.removal);
    return ok;
}
