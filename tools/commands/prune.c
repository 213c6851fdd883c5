#include <time.h>

#include "tools/upkeep/expiry.h"
#include "tools/upkeep/holdings.h"
#include "tools/upkeep/removal.h"

struct pruning {
    struct removal removal;
    struct holdings holdings;
    bool orphans;
    bool keep;
    int64_t cutoff_time; /* entries from before it go */
    struct last_use expiry;

    size_t seen_count;
    size_t foreign_count;
    size_t doubtful_count; /* orphans whose one recorded source may be on another host */
    size_t unkept_run_time_count;
};

static bool is_kept_bundle(const struct pruning *pruning, const struct source *source)
{
    return json_object_get(pruning->holdings.bundle_ids, source->bundle_id);
}

static bool came_from_kept_bundle(const struct pruning *pruning, const struct store_item *item)
{
    struct bytes rest = item->sources;
    struct source source;

    while (sources_next(&rest, &source)) {
        if (is_kept_bundle(pruning, &source))
            return true;
    }
    return false;
}

/* An imported source names a file on another host, so only a bundle that is kept can outdate it. */
static bool is_outdated(void *context, const struct store_item *item, const struct source *source)
{
    struct pruning *pruning = context;

    if (source_is_imported(source))
        return !is_kept_bundle(pruning, source) && came_from_kept_bundle(pruning, item);
    /* What --keep holds has a file, though perhaps not one that was added. */
    return pruning->orphans && !pruning->keep && !source_is_run_time(source) &&
           holdings_source_lacks(&pruning->holdings, source->path, &item->key);
}

/* Why a usable entry goes whatever its sources are, or NULL. */
static const char *why_unwanted(struct pruning *pruning, const struct store_item *item)
{
    if ((int64_t)item->record.added_time < pruning->cutoff_time)
        return "old";
    if (expiry_applies(&pruning->expiry, item))
        return "expired";
    if (!pruning->keep || holdings_operands_hold(&pruning->holdings, &item->key))
        return NULL;
    pruning->unkept_run_time_count += item->record.source[0] != '/';
    return "not-kept";
}

static bool consider(void *context, struct store *store, const struct store_item *item,
                     struct error *error)
{
    struct pruning *pruning = context;
    struct removal *removal = &pruning->removal;
    struct cache_entry entry;

    progress_show("checking entries", pruning->seen_count++, 0);
    pruning->foreign_count += item->fault.reason == REASON_ENTRY_FOREIGN;
    /* A later release wrote it, and may still be using it. */
    if (item->fault.reason == REASON_NEWER_FORMAT)
        return true;

    const char *why = item->usable ? why_unwanted(pruning, item) : reason_code(item->fault.reason);

    if (why)
        return removal_add(removal, item, why, error);
    if (!store_get(store, &item->key, &entry, error))
        return error->reason == REASON_ENTRY_MISSING ||
               (store_is_damage(error->reason) &&
                removal_add(removal, item, reason_code(error->reason), error));
    cache_entry_free(&entry);

    size_t count_before = removal->count;
    bool ok = removal_forget(removal, item, is_outdated, pruning, "orphan", error);

    pruning->doubtful_count += item->record.first_source_only && removal->count > count_before;
    return ok;
}

/* Each of these is far more likely a mistake than a cache with nothing worth keeping. */
static bool check_plausible(const struct pruning *pruning, const struct config *config,
                            struct error *error)
{
    if (pruning->foreign_count && pruning->foreign_count == pruning->seen_count)
        return error_set(error, REASON_KEY_INVALID, "no entry was sealed with the key %s",
                         config->key_file);
    if (pruning->doubtful_count && pruning->doubtful_count == pruning->seen_count)
        return error_set(error, REASON_USAGE,
                         "--orphans would remove every entry, and the release that stored them did "
                         "not record whether they were imported; use --keep or `remove`");
    return true;
}

static bool read_options(const struct invocation *call, struct pruning *pruning,
                         struct error *error)
{
    const char *age = option_value(call, OPTION_OLDER_THAN);
    uint32_t days;

    if (pruning->keep && !call->operand_count)
        return error_set(error, REASON_USAGE, "expected --keep FILE...");
    if (!pruning->keep && call->operand_count)
        return error_set(error, REASON_USAGE, "unexpected argument `%s` without --keep",
                         call->operands[0]);
    if (age && !config_parse_number(age, &days))
        return error_set(error, REASON_USAGE, "--older-than takes a number of days, not `%s`", age);
    pruning->cutoff_time = age ? time(NULL) - (int64_t)days * SECONDS_PER_DAY : INT64_MIN;
    return true;
}

static int prune(const struct invocation *call, struct pruning *pruning, struct store *store)
{
    struct error error;

    if (pruning->keep)
        holdings_read_operands(&pruning->holdings);

    bool ok = pruning->holdings.status || (expiry_find_limit(store, &pruning->expiry, &error) &&
                                           store_walk(store, "", consider, pruning, &error) &&
                                           check_plausible(pruning, &call->config, &error));

    store_close(store);
    /* What could not be read may hold any entry. */
    if (pruning->holdings.status) {
        removal_free(&pruning->removal);
        complain("removed nothing");
        return pruning->holdings.status;
    }
    if (ok && pruning->unkept_run_time_count)
        complain("%lld %s seen only at run time, which strict mode refuses once removed; name a "
                 "run's log too, to keep what it loaded",
                 (long long)pruning->unkept_run_time_count,
                 pruning->unkept_run_time_count == 1 ? "is a module" : "are modules");
    return removal_finish(&pruning->removal, call, ok ? NULL : &error);
}

static int run(const struct invocation *call)
{
    struct pruning pruning = {.orphans = option_given(call, OPTION_ORPHANS),
                              .keep = option_given(call, OPTION_KEEP)};
    struct store store;
    struct error error;
    bool ok = holdings_init(&pruning.holdings, call, &error) &&
              read_options(call, &pruning, &error) && store_open(&call->config, &store, &error);
    int status = ok ? prune(call, &pruning, &store) : fail(&error);

    holdings_free(&pruning.holdings);
    return status;
}

const struct command prune_command = {
    .name = "prune",
    .summary = "remove entries that are damaged, revoked or no longer wanted",
    .operands = "[--keep FILE...]",
    .description =
        "Removes the entries that would be refused anyway: tampered, foreign and revoked ones.\n"
        "Nothing else goes unasked, since a miss stops a job. --keep takes what `add` takes,\n"
        "and bundles and logs. --orphans reads the files that entries were added from, and\n"
        "leaves those that were imported or made at run time. --older-than goes by the date\n"
        "of adding, so it can remove an entry that is loaded daily. Try --dry-run first.\n",
    .examples = "  $ warpguard prune --dry-run --orphans\n"
                "  $ warpguard prune --keep /opt/app/current /opt/app/previous run.jsonl\n"
                "  $ warpguard prune --keep app-2.wgb\n"
                "  $ warpguard prune --max-age 30 --max-size 2G\n",
    .options = ALLOW(JOBS) | ALLOW(OLDER_THAN) | ALLOW(ORPHANS) | ALLOW(KEEP) | ALLOW(MAX_AGE) |
               ALLOW(MAX_SIZE) | ALLOW(DRY_RUN) | ALLOW(JSON),
    .max_operands = ANY_NUMBER,
    .run = run,
};
