#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tools/entries.h"

enum {
    SECONDS_PER_DAY = 24 * 60 * 60,
};

struct pruning {
    struct removal removal;
    bool orphans;
    int64_t cutoff_time; /* entries from before it go */
    size_t seen_count;
    size_t foreign_count;
};

static bool is_gone(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

/* Code made at run time has no file to outlive, and an archive's member is "ARCHIVE(MEMBER)". */
static bool is_orphan(const struct cache_record *record)
{
    char path[CACHE_SOURCE_BYTES];
    size_t length = strlen(record->source);

    if (record->source[0] != '/' || length == sizeof(path) - 1 || !is_gone(record->source))
        return false;
    memcpy(path, record->source, sizeof(path));

    char *member = strrchr(path, '(');

    if (member && path[length - 1] == ')')
        *member = '\0';
    return is_gone(path);
}

static bool consider(void *context, struct store *store, const struct store_item *item,
                     struct error *error)
{
    struct pruning *pruning = context;
    struct cache_entry entry;

    progress_show("checking entries", pruning->seen_count++, 0);
    pruning->foreign_count += item->fault.reason == REASON_ENTRY_FOREIGN;
    /* A later release wrote it, and may still be using it. */
    if (item->fault.reason == REASON_NEWER_FORMAT)
        return true;
    if (!item->usable)
        return removal_add(&pruning->removal, item, reason_code(item->fault.reason), error);
    if ((int64_t)item->record.added_time < pruning->cutoff_time)
        return removal_add(&pruning->removal, item, "old", error);
    if (pruning->orphans && is_orphan(&item->record))
        return removal_add(&pruning->removal, item, "orphan", error);
    if (store_get(store, &item->key, &entry, error)) {
        cache_entry_free(&entry);
        return true;
    }
    return error->reason == REASON_ENTRY_MISSING ||
           (store_is_damage(error->reason) &&
            removal_add(&pruning->removal, item, reason_code(error->reason), error));
}

static int run(const struct invocation *call)
{
    const char *age = option_value(call, OPTION_OLDER_THAN);
    struct pruning pruning = {.orphans = option_given(call, OPTION_ORPHANS),
                              .cutoff_time = INT64_MIN};
    struct error error;
    uint32_t days;

    if (age && !config_parse_number(age, &days)) {
        error_format(&error, REASON_USAGE, "--older-than takes a number of days, not `%s`", age);
        return fail(&error);
    }
    if (age)
        pruning.cutoff_time = time(NULL) - (int64_t)days * SECONDS_PER_DAY;

    bool ok = entries_each(&call->config, consider, &pruning, &error);

    /* That is far more likely the wrong key than a cache with nothing worth keeping. */
    if (ok && pruning.foreign_count && pruning.foreign_count == pruning.seen_count)
        ok = error_set(&error, REASON_KEY_INVALID, "no entry was sealed with the key %s",
                       call->config.key_file);
    return removal_finish(&pruning.removal, call, ok ? NULL : &error);
}

const struct command prune_command = {
    .name = "prune",
    .summary = "remove entries that are damaged, revoked or no longer wanted",
    .description =
        "Removes the entries that would be refused anyway: tampered, foreign and revoked ones.\n"
        "Nothing else goes unasked, since a miss stops a job. The cache does not record use,\n"
        "so --older-than can remove an entry that is loaded daily; and --orphans looks for an\n"
        "imported entry's source on this host. Try --dry-run first.\n",
    .examples = "  $ warpguard prune --dry-run --orphans\n"
                "  $ warpguard prune --older-than 180\n",
    .options = ALLOW(OLDER_THAN) | ALLOW(ORPHANS) | ALLOW(DRY_RUN) | ALLOW(JSON),
    .run = run,
};
