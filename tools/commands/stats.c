#include "cache/record.h"
#include "tools/entries.h"
#include "tools/report/events.h"
#include "tools/report/metrics.h"

static bool count_entry(void *context, struct store *store, const struct store_item *item,
                        struct error *error)
{
    const struct cache_record *record = &item->record;
    json_t *cache = context;
    char arch[16];

    (void)store;
    (void)error;
    if (!item->usable) {
        count_add(object_at(cache, "unusable"), reason_code(item->fault.reason), 1);
        return true;
    }
    snprintf(arch, sizeof(arch), "sm_%u", record->sm);
    count_add(cache, "entry_count", 1);
    count_add(cache, "patched_count", record_has_checks(record));
    count_add(cache, "protected_count", record->protected_count);
    count_add(cache, "access_count", record->access_count);
    count_add(cache, "gap_count", record->gap_count);
    count_add(cache, "bytes", record_total_bytes(record));
    count_add(object_at(cache, "archs"), arch, 1);
    count_add(object_at(cache, "profiles"), profile_names[record->key.profile], 1);
    count_add(object_at(cache, "bounds"), bounds_mode_names[record->key.bounds], 1);
    return true;
}

static void print_cache(json_t *cache)
{
    say("Cache            %s", text_at(cache, "folder"));
    say("Entries          %lld, of which %lld patched", count_at(cache, "entry_count"),
        count_at(cache, "patched_count"));
    say_counts(json_object_get(cache, "archs"));
    say_counts(json_object_get(cache, "profiles"));
    say("Protected sites  %lld", count_at(cache, "protected_count"));
    if (count_at(json_object_get(cache, "bounds"), bounds_mode_names[BOUNDS_OFF]) <
        count_at(cache, "entry_count")) {
        say("Accesses         %lld protected, in entries with these bounds checks",
            count_at(cache, "access_count"));
        say_counts(json_object_get(cache, "bounds"));
    }
    say("Gaps             %lld", count_at(cache, "gap_count"));
    say("Size             %.1f MB on disk", (double)count_at(cache, "disk_bytes") / 1e6);
    if (json_object_size(json_object_get(cache, "unusable")))
        say("Unusable entries, which `warpguard prune` removes");
    say_counts(json_object_get(cache, "unusable"));
}

static void print_log(json_t *log)
{
    say("Modules admitted  %lld", count_at(log, "load_count"));
    say("Launches          %lld, in processes that exited normally", count_at(log, "launch_count"));
    say("Violations        %lld", count_at(log, "violation_count"));
    if (count_at(log, "unchecked_load_count"))
        say("Not fully checked %lld of those admitted under bounds checks",
            count_at(log, "unchecked_load_count"));
    say("Refusals          %lld, and %lld that diagnostic mode let through",
        count_at(log, "refusal_count"), count_at(log, "finding_count"));
    say_counts(json_object_get(log, "reasons"));
}

/* Takes over the result, and returns the exit status. */
static int publish(const struct invocation *call, json_t *result, void (*print_text)(json_t *),
                   void (*write_metrics)(FILE *, json_t *))
{
    const char *path = option_value(call, OPTION_OUTPUT);
    struct error error;
    bool ok = true;

    if (!option_given(call, OPTION_PROMETHEUS))
        output_result(call, json_incref(result), print_text);
    else if (path)
        ok = output_write_with(path, write_metrics, result, &error);
    else
        write_metrics(stdout, result);
    json_decref(result);
    return ok ? STATUS_OK : fail(&error);
}

static int run(const struct invocation *call)
{
    struct inputs inputs = {0};
    struct error error;

    if (option_given(call, option_given(call, OPTION_PROMETHEUS) ? OPTION_JSON : OPTION_OUTPUT)) {
        error_format(&error, REASON_USAGE, "--prometheus goes with --output, and not with --json");
        return fail(&error);
    }
    if (call->operand_count) {
        int status = publish(call, events_summarize(call, &inputs), print_log, metrics_write_log);

        inputs_free(&inputs);
        return inputs.status ? inputs.status : status;
    }

    json_t *cache =
        json_pack("{so si si si si si si s{} s{} s{} s{}}", "folder", json_text(call->config.cache),
                  "entry_count", 0, "patched_count", 0, "protected_count", 0, "access_count", 0,
                  "gap_count", 0, "bytes", 0, "archs", "profiles", "bounds", "unusable");
    uint64_t disk_bytes;

    if (!entries_each(&call->config, count_entry, cache, &error) ||
        !store_disk_bytes(&call->config, &disk_bytes, &error)) {
        json_decref(cache);
        return fail(&error);
    }
    count_add(cache, "disk_bytes", disk_bytes);
    return publish(call, cache, print_cache, metrics_write_cache);
}

const struct command stats_command = {
    .name = "stats",
    .summary = "count what the cache holds, or the hits and misses in logs",
    .operands = "[LOG...]",
    .description =
        "Sums up the cache. Programs never write to it, so their hits, and their misses by\n"
        "reason, are counted from logs instead.\n",
    .examples = "  $ warpguard stats\n"
                "  $ warpguard stats run-%p.jsonl\n"
                "  $ warpguard stats --prometheus -o warpguard.prom run-%p.jsonl\n",
    .options = ALLOW(PROMETHEUS) | ALLOW(OUTPUT) | ALLOW(JSON),
    .max_operands = ANY_NUMBER,
    .run = run,
};
