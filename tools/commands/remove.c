#include "tools/entries.h"

static bool collect(void *context, struct store *store, const struct store_item *item,
                    struct error *error)
{
    (void)store;
    return removal_add(context, item, "named", error);
}

static int run(const struct invocation *call)
{
    struct removal removal = {0};
    struct error error;

    if (call->operand_count == 0 && !option_given(call, OPTION_SOURCE)) {
        error_format(&error, REASON_USAGE, "expected DIGEST... or --source");
        return fail(&error);
    }

    bool ok = entries_each_selected(call, collect, &removal, &error) &&
              (removal.count || error_set(&error, REASON_ENTRY_MISSING, "no entry matches"));

    return removal_finish(&removal, call, ok ? NULL : &error);
}

const struct command remove_command = {
    .name = "remove",
    .summary = "remove entries by digest or by source",
    .operands = "[DIGEST...]",
    .description =
        "Removes all of the named entries, or none if one cannot be found. Without --profile\n"
        "it removes a module under every profile.\n",
    .examples = "  $ warpguard remove 3f2a9c1b\n"
                "  $ warpguard remove --dry-run --source '/opt/old-env/*'\n",
    .options = ALLOW(PROFILE) | ALLOW(SOURCE) | ALLOW(DRY_RUN) | ALLOW(JSON),
    .max_operands = ANY_NUMBER,
    .run = run,
};
