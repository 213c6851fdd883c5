#include "cache/admission.h"
#include "cache/record.h"
#include "tools/entries.h"
#include "tools/pipeline/pipeline.h"
#include "tools/report/coverage.h"
#include "tools/report/names.h"
#include "tools/report/weak_sites.h"

static json_t *json_kernels(const struct manifest *manifest)
{
    json_t *kernels = json_array();

    for (size_t i = 0; i < manifest->kernel_count; i++) {
        const struct manifest_kernel *kernel = &manifest->kernels[i];

        json_array_append_new(kernels,
                              json_pack("{so so so so}", "name", json_demangled(kernel->name),
                                        "symbol", json_text(kernel->name), "added_registers",
                                        json_count(kernel->added_registers), "added_stack_bytes",
                                        json_count(kernel->added_stack_bytes)));
    }
    return kernels;
}

static void print_entry(json_t *entry)
{
    json_t *kernels = json_object_get(entry, "kernels");
    json_t *sources = json_object_get(entry, "sources");

    say("Module   %s", text_at(entry, "digest"));
    for (size_t i = 0; i < json_array_size(sources); i++) {
        json_t *source = json_array_get(sources, i);
        const char *bundle = text_at(source, "bundle");

        say("Source   %s%s%s", text_at(source, "path"), bundle[0] ? ", imported from " : "",
            bundle);
    }
    say("Code     %s for %s, %s%s", text_at(entry, "kind"), text_at(entry, "arch"),
        policy_text(entry).text, flag_at(entry, "reviewed") ? ", from a reviewed manifest" : "");
    say("Added    %s, by patcher version %lld%s", text_at(entry, "added"),
        count_at(entry, "patcher_version"), flag_at(entry, "revoked") ? ", which is revoked" : "");
    say("Size     %lld bytes", count_at(entry, "bytes"));
    putchar('\n');
    coverage_print(entry);
    weak_sites_print(json_object_get(entry, "sites"));
    say("Kernels that reach a check: %zu", json_array_size(kernels));
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        json_t *kernel = json_array_get(kernels, i);

        say("  %s: +%lld %s, +%lld stack bytes", text_at(kernel, "name"),
            COUNTED(count_at(kernel, "added_registers"), "register"),
            count_at(kernel, "added_stack_bytes"));
    }
}

static bool show(const struct invocation *call, const struct cache_entry *entry,
                 const struct manifest *manifest, struct error *error)
{
    const struct cache_record *record = &entry->record;
    struct coverage coverage = {.bounds = manifest->bounds};
    bool ok = coverage_add(&coverage, manifest, error);
    json_t *result = json_record(record, buffer_bytes(&entry->sources));

    json_object_update_new(result, coverage_finish(&coverage));
    if (!ok) {
        json_decref(result);
        return false;
    }
    json_object_set_new(result, "revoked",
                        json_boolean(!record_check_version(record, &call->config, error)));
    json_object_set_new(result, "sites",
                        weak_sites_json(manifest, &record->key.digest,
                                        admission_source(&call->config, entry), NULL,
                                        &call->config));
    json_object_set_new(result, "kernels", json_kernels(manifest));
    output_result(call, result, print_entry);
    return true;
}

static int run(const struct invocation *call)
{
    struct cache_entry entry;
    struct manifest manifest;
    struct error error;

    if (!entries_load(&call->config, call->operands[0], &entry, &error))
        return fail(&error);

    bool ok = entry_manifest(&entry, &manifest, &error);

    if (ok) {
        ok = show(call, &entry, &manifest, &error);
        manifest_free(&manifest);
    }
    cache_entry_free(&entry);
    return ok ? STATUS_OK : fail(&error);
}

const struct command show_command = {
    .name = "show",
    .summary = "describe one entry",
    .operands = "DIGEST",
    .description =
        "Prints where a module came from, its coverage and gaps, and the kernels that have\n"
        "checks. `manifest` prints every site.\n",
    .examples = "  $ warpguard show 3f2a9c1b\n",
    .options = ALLOW(PROFILE) | ALLOW(BOUNDS) | ALLOW(JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
