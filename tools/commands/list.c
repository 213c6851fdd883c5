#include "tools/entries.h"
#include "tools/report/names.h"

static bool collect(void *context, struct store *store, const struct store_item *item,
                    struct error *error)
{
    (void)store;
    (void)error;
    json_array_append_new(context, json_item(item));
    return true;
}

static void print_list(json_t *result)
{
    json_t *entries = json_object_get(result, "entries");
    char bounds[48] = ""; /* two columns, which a cache without bounds checks does without */

    for (size_t i = 0; i < json_array_size(entries); i++)
        if (has_bounds(json_array_get(entries, i)))
            snprintf(bounds, sizeof(bounds), "BOUNDS  ACCESSES  ");
    say("%-12s  %-6s  %-8s  %s%9s  %5s  %-10s  %s", "DIGEST", "ARCH", "PROFILE", bounds,
        "PROTECTED", "GAPS", "ADDED", "SOURCE");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        json_t *fault = json_object_get(entry, "fault");

        if (bounds[0])
            snprintf(bounds, sizeof(bounds), "%-6s  %8lld  ", text_at(entry, "bounds"),
                     count_at(entry, "access_count"));
        if (json_is_object(fault))
            say("%.12s  unusable: %s [%s]", text_at(entry, "digest"), text_at(fault, "message"),
                text_at(fault, "reason"));
        else
            say("%.12s  %-6s  %-8s  %s%9lld  %5lld  %.10s  %s", text_at(entry, "digest"),
                text_at(entry, "arch"), text_at(entry, "profile"), bounds,
                count_at(entry, "protected_count"), count_at(entry, "gap_count"),
                text_at(entry, "added"), text_at(entry, "source"));
    }
}

static int run(const struct invocation *call)
{
    json_t *entries = json_array();
    struct error error;

    if (!entries_each_selected(call, collect, entries, &error)) {
        json_decref(entries);
        return fail(&error);
    }
    output_result(call, json_pack("{so}", "entries", entries), print_list);
    return STATUS_OK;
}

const struct command list_command = {
    .name = "list",
    .summary = "list the cache's entries",
    .operands = "[DIGEST...]",
    .description =
        "Prints a line for each entry. It authenticates what it prints, and leaves the\n"
        "payloads to `verify`. Any command takes a digest's first four or more digits.\n",
    .examples = "  $ warpguard list\n"
                "  $ warpguard list --source 'libcublas*' --json\n",
    .options = ALLOW(PROFILE) | ALLOW(BOUNDS) | ALLOW(SOURCE) | ALLOW(JSON),
    .max_operands = ANY_NUMBER,
    .run = run,
};
