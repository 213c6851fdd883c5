#include "tools/report/metrics.h"

#include <string.h>

#include "tools/output.h"

struct metric {
    const char *name; /* a counter if it ends in "_total", and else a gauge */
    const char *key;
    const char *label; /* for a member that is an object of counts */
    const char *help;
};

static void write_labelled(FILE *out, const struct metric *metric, json_t *counts)
{
    const char *key;
    json_t *count;

    /* The keys come from logs, but hold no control character. */
    json_object_foreach (counts, key, count) {
        fprintf(out, "warpguard_%s{%s=\"", metric->name, metric->label);
        for (const char *at = key; *at; at++)
            fprintf(out, strchr("\\\"", *at) ? "\\%c" : "%c", *at);
        fprintf(out, "\"} %lld\n", json_integer_value(count));
    }
}

static void write_metrics(FILE *out, json_t *values, const struct metric *metrics)
{
    for (const struct metric *metric = metrics; metric->name; metric++) {
        json_t *value = json_object_get(values, metric->key);

        fprintf(out, "# HELP warpguard_%s %s\n# TYPE warpguard_%s %s\n", metric->name, metric->help,
                metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
        if (metric->label)
            write_labelled(out, metric, value);
        else
            fprintf(out, "warpguard_%s %lld\n", metric->name,
                    json_is_array(value) ? (long long)json_array_size(value)
                                         : json_integer_value(value));
    }
}

void metrics_write_cache(FILE *out, json_t *cache)
{
    static const struct metric metrics[] = {
        {"cache_entries", "archs", "arch", "Usable entries."},
        {"cache_unusable_entries", "unusable", "reason", "Entries that the shim refuses."},
        {"cache_protected_sites", "protected_count", NULL, "Sites with a check."},
        {"cache_entries_by_bounds", "bounds", "bounds",
         "Usable entries, by the accesses that they check."},
        {"cache_protected_accesses", "access_count", NULL,
         "Memory instructions that are bounded, proved or confined."},
        {"cache_gaps", "gap_count", NULL, "Sites and accesses with no check."},
        {"cache_size_bytes", "disk_bytes", NULL, "What the cache takes on disk."},
        {0},
    };

    write_metrics(out, cache, metrics);
}

void metrics_write_log(FILE *out, json_t *log)
{
    static const struct metric metrics[] = {
        {"loads_total", "load_count", NULL, "Modules admitted."},
        {"launches_total", "launch_count", NULL, "Launches, in processes that exited normally."},
        {"violations_total", "violation_count", NULL, "Failed checks and memory errors."},
        {"bad_accesses_total", "bad_accesses", "access",
         "Memory instructions that failed a bounds check."},
        {"unchecked_loads_total", "unchecked_load_count", NULL,
         "Modules admitted under bounds checks with a gap, or unmodified."},
        {"refusals_total", "refusal_count", NULL, "Calls refused."},
        {"findings_total", "finding_count", NULL, "Problems that were recorded and let pass."},
        {"problems_total", "reasons", "reason", "Refusals, findings and memory errors."},
        {"log_failures", "failures", NULL, "Logs and lines that could not be read."},
        {"last_event_timestamp_seconds", "last_times", "event", "When each event last occurred."},
        {0},
    };

    write_metrics(out, log, metrics);
}
