#include "tools/upkeep/removal.h"

#include <stdlib.h>

#include "tools/report/names.h"

bool removal_add(struct removal *removal, const struct store_item *item, const char *why,
                 struct error *error)
{
    struct reduction *reduction = ARRAY_PUSH(removal->reductions, removal->count, error);

    if (!reduction)
        return false;

    json_t *entry = json_item(item);

    reduction->id = item->id;
    if (!removal->entries)
        removal->entries = json_array();
    json_object_set_new(entry, "why", json_string(why));
    json_array_append_new(removal->entries, entry);
    return true;
}

bool removal_forget(struct removal *removal, const struct store_item *item, source_test *goes,
                    void *context, const char *why, struct error *error)
{
    struct bytes rest = item->sources;
    struct buffer kept = {0};
    struct source source;
    bool changed;
    bool ok = true;

    while (ok && sources_next(&rest, &source))
        ok = goes(context, item, &source) || sources_add(&kept, &source, &changed, error);
    if (!ok || kept.size == item->sources.size) {
        buffer_free(&kept);
        return ok;
    }
    if (kept.size == 0)
        return removal_add(removal, item, why, error);

    struct reduction *reduction = ARRAY_PUSH(removal->reductions, removal->count, error);

    if (reduction)
        *reduction = (struct reduction){item->id, kept};
    else
        buffer_free(&kept);
    removal->spared_count++;
    return reduction;
}

bool removal_commit(const struct removal *removal, const struct config *config, struct error *error)
{
    struct writer writer = writer_make(config, complain);
    bool ok = writer_reduce(&writer, removal->reductions, removal->count, error);

    writer_close(&writer);
    return ok;
}

void removal_free(struct removal *removal)
{
    for (size_t i = 0; i < removal->count; i++)
        buffer_free(&removal->reductions[i].sources);
    free(removal->reductions);
    json_decref(removal->entries);
}

static void print_removal(json_t *result)
{
    json_t *entries = json_object_get(result, "entries");
    long long spared_count = count_at(result, "spared_count");

    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);

        say("%.12s  %-8s  %-15s  %s%s%s", text_at(entry, "digest"), text_at(entry, "profile"),
            text_at(entry, "why"), text_at(entry, "source"), has_bounds(entry) ? ", bounds " : "",
            has_bounds(entry) ? text_at(entry, "bounds") : "");
    }
    say("%s %zu %s", flag_at(result, "dry_run") ? "Would remove" : "Removed",
        json_array_size(entries), json_array_size(entries) == 1 ? "entry" : "entries");
    if (spared_count)
        say("%s %lld that %s another source too",
            flag_at(result, "dry_run") ? "Would keep" : "Kept", spared_count,
            spared_count == 1 ? "has" : "have");
}

/* With nothing to remove it only tidies up, which a reader cannot do and nobody depends on. */
static bool commit_or_tidy(const struct removal *removal, const struct config *config,
                           struct error *error)
{
    struct writer writer = writer_make(config, complain);

    if (removal->count)
        return removal_commit(removal, config, error);
    if (writer_has_access(&writer, error) && !removal_commit(removal, config, error))
        complain("could not tidy the cache: %s", error->message);
    return true;
}

int removal_finish(struct removal *removal, const struct invocation *call,
                   const struct error *failure)
{
    bool dry_run = option_given(call, OPTION_DRY_RUN);
    struct error error;

    if (!failure && !dry_run && !commit_or_tidy(removal, &call->config, &error))
        failure = &error;
    if (!failure)
        output_result(call,
                      json_pack("{sb so so}", "dry_run", dry_run, "entries",
                                removal->entries ? json_incref(removal->entries) : json_array(),
                                "spared_count", json_count(removal->spared_count)),
                      print_removal);
    removal_free(removal);
    return failure ? fail(failure) : STATUS_OK;
}
