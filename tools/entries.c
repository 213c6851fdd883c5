#include "tools/entries.h"

#include <fnmatch.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cache/record.h"

enum {
    SHORTEST_PREFIX = 4,
};

static bool is_digest_prefix(const char *text)
{
    return strlen(text) >= SHORTEST_PREFIX && store_is_prefix(text);
}

bool names_digest(const char *operand)
{
    return is_digest_prefix(operand) && access(operand, F_OK) != 0;
}

bool entries_each(const struct config *config, entry_visitor *visit, void *context,
                  struct error *error)
{
    struct store store;
    bool ok = store_open(config, &store, error) && store_walk(&store, "", visit, context, error);

    store_close(&store);
    return ok;
}

struct resolution {
    struct cache_key *key;
    bool found;
};

static bool note_match(void *context, struct store *store, const struct store_item *item,
                       struct error *error)
{
    struct resolution *resolution = context;

    if (resolution->found && !digest_equal(&resolution->key->digest, &item->key.digest))
        return error_set(error, REASON_USAGE, "several modules start so; give more digits");
    *resolution->key = item->key;
    resolution->key->profile = store->config->profile;
    resolution->key->bounds = store->config->bounds;
    resolution->found = true;
    return true;
}

bool entries_resolve(struct store *store, const char *prefix, struct cache_key *key,
                     struct error *error)
{
    struct resolution resolution = {key, false};

    if (!is_digest_prefix(prefix))
        return error_set(error, REASON_USAGE, "`%s` is not a digest: give %d to 64 hex digits",
                         prefix, SHORTEST_PREFIX);
    if (!store_walk(store, prefix, note_match, &resolution, error))
        return error_context(error, "%s", prefix);
    return resolution.found ||
           error_set(error, REASON_ENTRY_MISSING, "the cache has no entry for %s", prefix);
}

bool entries_identify(const struct config *config, const char *prefix, struct cache_key *key,
                      struct error *error)
{
    struct store store;
    bool ok = store_open(config, &store, error) && entries_resolve(&store, prefix, key, error);

    store_close(&store);
    return ok;
}

bool entries_load(const struct config *config, const char *prefix, struct cache_entry *entry,
                  struct error *error)
{
    struct store store;
    struct cache_key key;
    bool ok = store_open(config, &store, error) && entries_resolve(&store, prefix, &key, error) &&
              (store_get(&store, &key, entry, error) || error_context(error, "%s", prefix));

    store_close(&store);
    return ok;
}

struct selection {
    const struct invocation *call;
    entry_visitor *visit;
    void *context;
};

static bool path_matches(const char *path, const char *pattern)
{
    return fnmatch(pattern, path, 0) == 0 || fnmatch(pattern, basename(path), 0) == 0;
}

bool source_matches(const struct source *source, const char *pattern)
{
    return path_matches(source->path, pattern) ||
           (source_is_imported(source) && path_matches(source->bundle, pattern));
}

/* An entry that does not authenticate has no sources, and counts as having an empty path. */
static bool any_source_matches(struct bytes sources, const char *pattern)
{
    struct source source;
    bool matches = sources.size == 0 && path_matches("", pattern);

    while (!matches && sources_next(&sources, &source))
        matches = source_matches(&source, pattern);
    return matches;
}

static bool visit_if_selected(void *context, struct store *store, const struct store_item *item,
                              struct error *error)
{
    const struct selection *selection = context;
    const char *pattern = option_value(selection->call, OPTION_SOURCE);

    if (pattern && !any_source_matches(item->sources, pattern))
        return true;
    if (option_given(selection->call, OPTION_PROFILE) &&
        item->key.profile != store->config->profile)
        return true;
    if (option_given(selection->call, OPTION_BOUNDS) && item->key.bounds != store->config->bounds)
        return true;
    return selection->visit(selection->context, store, item, error);
}

bool entries_each_selected(const struct invocation *call, entry_visitor *visit, void *context,
                           struct error *error)
{
    struct selection selection = {call, visit, context};
    struct store store;

    if (call->operand_count == 0)
        return entries_each(&call->config, visit_if_selected, &selection, error);

    json_t *seen = json_object();
    bool ok = store_open(&call->config, &store, error);

    for (size_t i = 0; ok && i < call->operand_count; i++) {
        struct cache_key key;
        char digest[DIGEST_TEXT_BYTES];

        ok = entries_resolve(&store, call->operands[i], &key, error);
        if (!ok)
            break;
        digest_to_text(&key.digest, digest);
        if (!json_object_get(seen, digest))
            ok = store_walk(&store, digest, visit_if_selected, &selection, error);
        json_object_set_new(seen, digest, json_true());
    }
    store_close(&store);
    json_decref(seen);
    return ok;
}

static json_t *json_time(uint64_t seconds)
{
    time_t value = (time_t)seconds;
    struct tm fields;
    char text[32];

    if (!gmtime_r(&value, &fields) || !strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &fields))
        return json_null();
    return json_string(text);
}

static json_t *json_key(const struct cache_key *key)
{
    return json_pack("{so ss ss ss}", "digest", json_digest(&key->digest), "kind",
                     key->ptx_sm ? "ptx" : "cubin", "profile", profile_names[key->profile],
                     "bounds", bounds_mode_names[key->bounds]);
}

static json_t *json_sources(struct bytes sources)
{
    json_t *array = json_array();
    struct source source;

    while (sources_next(&sources, &source)) {
        bool is_imported = source_is_imported(&source);

        json_array_append_new(array,
                              json_pack("{so so so}", "path", json_text(source.path), "bundle",
                                        json_text(is_imported ? source.bundle : NULL), "bundle_id",
                                        json_text(is_imported ? source.bundle_id : NULL)));
    }
    return array;
}

json_t *json_record(const struct cache_record *record, struct bytes sources)
{
    json_t *object = json_key(&record->key);

    json_object_set_new(object, "arch", json_sprintf("sm_%u", record->sm));
    json_object_set_new(object, "source", json_text(record->source));
    json_object_set_new(object, "sources", json_sources(sources));
    json_object_set_new(object, "added", json_time(record->added_time));
    json_object_set_new(object, "patcher_version", json_count(record->patcher_version));
    json_object_set_new(object, "reviewed", json_boolean(record->reviewed));
    json_object_set_new(object, "protected_count", json_count(record->protected_count));
    json_object_set_new(object, "access_count", json_count(record->access_count));
    json_object_set_new(object, "inexact_count", json_count(record->inexact_count));
    json_object_set_new(object, "gap_count", json_count(record->gap_count));
    json_object_set_new(object, "bytes", json_count(record_total_bytes(record)));
    return object;
}

json_t *json_item(const struct store_item *item)
{
    json_t *object =
        item->authentic ? json_record(&item->record, item->sources) : json_key(&item->key);

    json_object_set_new(object, "fault", item->usable ? json_null() : json_fault(&item->fault));
    return object;
}
