#include "tools/upkeep/removal.h"

struct choice {
    const char *pattern; /* of --source, or NULL */
    struct removal removal;
};

static bool is_named(void *context, const struct store_item *item, const struct source *source)
{
    const struct choice *choice = context;

    (void)item;
    return source_matches(source, choice->pattern);
}

static bool collect(void *context, struct store *store, const struct store_item *item,
                    struct error *error)
{
    struct choice *choice = context;

    (void)store;
    if (choice->pattern && item->sources.size)
        return removal_forget(&choice->removal, item, is_named, choice, "named", error);
    return removal_add(&choice->removal, item, "named", error);
}

static int run(const struct invocation *call)
{
    struct choice choice = {.pattern = option_value(call, OPTION_SOURCE)};
    struct error error;

    if (call->operand_count == 0 && !choice.pattern) {
        error_format(&error, REASON_USAGE, "expected DIGEST... or --source");
        return fail(&error);
    }

    bool ok = entries_each_selected(call, collect, &choice, &error) &&
              (choice.removal.count || error_set(&error, REASON_ENTRY_MISSING, "no entry matches"));

    return removal_finish(&choice.removal, call, ok ? NULL : &error);
}

const struct command remove_command = {
    .name = "remove",
    .summary = "remove entries by digest or by source",
    .operands = "[DIGEST...]",
    .description =
        "Removes all of the named entries, or none if one cannot be found. Without --profile\n"
        "or --bounds it removes all of a module's entries. --source forgets the files and bundles "
        "that\n"
        "match, and removes an entry once it has no other source.\n",
    .examples = "  $ warpguard remove 3f2a9c1b\n"
                "  $ warpguard remove --dry-run --source '/opt/old-env/*'\n",
    .options = ALLOW(PROFILE) | ALLOW(BOUNDS) | ALLOW(SOURCE) | ALLOW(DRY_RUN) | ALLOW(JSON),
    .max_operands = ANY_NUMBER,
    .run = run,
};
