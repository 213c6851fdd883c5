#include "cache/record.h"
#include "tools/entries.h"
#include "tools/pipeline/pipeline.h"

static int run(const struct invocation *call)
{
    struct cache_entry entry;
    struct buffer original = {0};
    struct buffer patched = {0};
    struct error error;

    if (!entries_load(&call->config, call->operands[0], &entry, &error))
        return fail(&error);

    bool wants_original =
        entry.parts[PART_PAYLOAD].size == 0 || option_given(call, OPTION_ORIGINAL);
    bool ok = entry_original(&entry, &original, &error) &&
              (wants_original ||
               (record_check_version(&entry.record, &call->config, &error) &&
                cache_take_payload(&entry, buffer_bytes(&original), &patched, &error))) &&
              output_write_file(option_value(call, OPTION_OUTPUT),
                                buffer_bytes(wants_original ? &original : &patched), &error);

    buffer_free(&original);
    buffer_free(&patched);
    cache_entry_free(&entry);
    return ok ? STATUS_OK : fail(&error);
}

const struct command extract_command = {
    .name = "extract",
    .summary = "write a module's patched cubin to a file",
    .operands = "DIGEST",
    .description =
        "Authenticates an entry and writes the cubin that the driver would be given. For a\n"
        "module that needed no check, that is the original.\n",
    .examples = "  $ warpguard extract 3f2a9c1b -o patched.cubin\n",
    .options = ALLOW(PROFILE) | ALLOW(BOUNDS) | ALLOW(ORIGINAL) | ALLOW(OUTPUT),
    .required = ALLOW(OUTPUT),
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
