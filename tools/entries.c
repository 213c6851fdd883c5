#include "tools/entries.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cache/record.h"

enum {
    SHORTEST_PREFIX = 4,
};

static bool is_digest_prefix(const char *text)
{
    struct store_cursor cursor;

    return strlen(text) >= SHORTEST_PREFIX && store_cursor_init(&cursor, text);
}

bool names_digest(const char *operand)
{
    return is_digest_prefix(operand) && access(operand, F_OK) != 0;
}

static bool walk(struct store *store, const char *prefix, entry_visitor *visit, void *context,
                 struct error *error)
{
    struct store_cursor cursor;
    struct store_item item;
    bool found = true;
    bool ok = store_cursor_init(&cursor, prefix);

    while (ok && found)
        ok = store_next(store, &cursor, &item, &found, error) &&
             (!found || visit(context, store, &item, error));
    return ok;
}

bool entries_each(const struct config *config, entry_visitor *visit, void *context,
                  struct error *error)
{
    struct store store;
    bool ok = store_open(config, false, &store, error) && walk(&store, "", visit, context, error);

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
    if (!walk(store, prefix, note_match, &resolution, error))
        return error_context(error, "%s", prefix);
    return resolution.found ||
           error_set(error, REASON_ENTRY_MISSING, "the cache has no entry for %s", prefix);
}

bool entries_identify(const struct config *config, const char *prefix, struct cache_key *key,
                      struct error *error)
{
    struct store store;
    bool ok =
        store_open(config, false, &store, error) && entries_resolve(&store, prefix, key, error);

    store_close(&store);
    return ok;
}

bool entries_load(const struct config *config, const char *prefix, struct cache_entry *entry,
                  struct error *error)
{
    struct store store;
    struct cache_key key;
    bool ok = store_open(config, false, &store, error) &&
              entries_resolve(&store, prefix, &key, error) &&
              (store_get(&store, &key, entry, error) || error_context(error, "%s", prefix));

    store_close(&store);
    return ok;
}

struct selection {
    const struct invocation *call;
    entry_visitor *visit;
    void *context;
};

static bool visit_if_selected(void *context, struct store *store, const struct store_item *item,
                              struct error *error)
{
    const struct selection *selection = context;
    const char *pattern = option_value(selection->call, OPTION_SOURCE);
    const char *source = item->record.source;

    if (pattern && fnmatch(pattern, source, 0) != 0 && fnmatch(pattern, basename(source), 0) != 0)
        return true;
    if (option_given(selection->call, OPTION_PROFILE) &&
        item->key.profile != store->config->profile)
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
    bool ok = store_open(&call->config, false, &store, error);

    for (size_t i = 0; ok && i < call->operand_count; i++) {
        struct cache_key key;
        char digest[DIGEST_TEXT_BYTES];

        ok = entries_resolve(&store, call->operands[i], &key, error);
        if (!ok)
            break;
        digest_to_text(&key.digest, digest);
        if (!json_object_get(seen, digest))
            ok = walk(&store, digest, visit_if_selected, &selection, error);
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
    return json_pack("{so ss ss}", "digest", json_digest(&key->digest), "kind",
                     key->ptx_sm ? "ptx" : "cubin", "profile", profile_names[key->profile]);
}

json_t *json_record(const struct cache_record *record)
{
    json_t *object = json_key(&record->key);

    json_object_set_new(object, "arch", json_sprintf("sm_%u", record->sm));
    json_object_set_new(object, "source", json_text(record->source));
    json_object_set_new(object, "added", json_time(record->added_time));
    json_object_set_new(object, "patcher_version", json_count(record->patcher_version));
    json_object_set_new(object, "reviewed", json_boolean(record->reviewed));
    json_object_set_new(object, "protected_count", json_count(record->protected_count));
    json_object_set_new(object, "inexact_count", json_count(record->inexact_count));
    json_object_set_new(object, "gap_count", json_count(record->gap_count));
    json_object_set_new(object, "bytes", json_count(record_total_bytes(record)));
    return object;
}

json_t *json_item(const struct store_item *item)
{
    json_t *object = item->authentic ? json_record(&item->record) : json_key(&item->key);

    json_object_set_new(object, "fault", item->usable ? json_null() : json_fault(&item->fault));
    return object;
}

bool removal_add(struct removal *removal, const struct store_item *item, const char *why,
                 struct error *error)
{
    int64_t *id = ARRAY_PUSH(removal->ids, removal->count, error);

    if (!id)
        return false;

    json_t *entry = json_item(item);

    *id = item->id;
    if (!removal->entries)
        removal->entries = json_array();
    json_object_set_new(entry, "why", json_string(why));
    json_array_append_new(removal->entries, entry);
    return true;
}

static void print_removal(json_t *result)
{
    json_t *entries = json_object_get(result, "entries");

    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);

        say("%.12s  %-8s  %-15s  %s", text_at(entry, "digest"), text_at(entry, "profile"),
            text_at(entry, "why"), text_at(entry, "source"));
    }
    say("%s %zu %s", flag_at(result, "dry_run") ? "Would remove" : "Removed",
        json_array_size(entries), json_array_size(entries) == 1 ? "entry" : "entries");
}

int removal_finish(struct removal *removal, const struct invocation *call,
                   const struct error *failure)
{
    bool dry_run = option_given(call, OPTION_DRY_RUN);
    struct store store = {0};
    struct error error;

    if (!failure && !dry_run && removal->count &&
        !(store_open(&call->config, false, &store, &error) &&
          store_remove(&store, removal->ids, removal->count, &error)))
        failure = &error;
    store_close(&store);
    free(removal->ids);
    if (failure) {
        json_decref(removal->entries);
        return fail(failure);
    }
    output_result(call,
                  json_pack("{sb so}", "dry_run", dry_run, "entries",
                            removal->entries ? removal->entries : json_array()),
                  print_removal);
    return STATUS_OK;
}

void entry_report_damage(const struct cache_key *key, const struct error *damage)
{
    char digest[DIGEST_TEXT_BYTES];

    digest_to_text(&key->digest, digest);
    complain("module %.12s: %s [%s]; replacing it", digest, damage->message,
             reason_code(damage->reason));
}
