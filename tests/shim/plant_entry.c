/*
 * Stores a cache entry that no patcher made, so that the shim can be tested by itself:
 *
 *     plant_entry DIGEST PTX_SM PAYLOAD_FILE GAPS INEXACT [KERNEL COUNT BYTES PRIVATE_OFFSET]...
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "abi/roster.h"
#include "cache/record.h"
#include "cache/write/writer.h"
#include "common/file.h"
#include "image/size.h"

enum {
    FIXED_WORDS = 6,
    KERNEL_WORDS = 4,
    MAX_KERNELS = 8,
};

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

static bool make_entry(int count, char **words, struct cache_entry *entry, struct error *error)
{
    struct roster_kernel kernels[MAX_KERNELS];
    struct roster_site sites[] = {
        {7, SITE_RETURN, "$kernel$_Z6helperPi", 0x1a0, "kernels.cu:12", false},
        {8, SITE_INDIRECT_CALL, "scale", 0x40, "", true},
    };
    struct roster roster = {.gap_count = number(words[4]),
                            .inexact_count = number(words[5]),
                            .kernels = kernels,
                            .sites = sites,
                            .site_count = 2};
    struct cache_record *record = &entry->record;

    for (int i = FIXED_WORDS; i + KERNEL_WORDS <= count && roster.kernel_count < MAX_KERNELS;
         i += KERNEL_WORDS)
        kernels[roster.kernel_count++] =
            (struct roster_kernel){.name = words[i],
                                   .param_count = number(words[i + 1]),
                                   .param_bytes = number(words[i + 2]),
                                   .private_offset = number(words[i + 3])};
    record->key.ptx_sm = number(words[2]);
    record->sm = 90;
    record->protected_count = roster.kernel_count > 0;
    record->gap_count = roster.gap_count;
    record->inexact_count = roster.inexact_count;
    if (!digest_from_text(words[1], &record->key.digest))
        return error_set(error, REASON_USAGE, "not a digest: %s", words[1]);
    return file_read(words[3], IMAGE_MAX_CODE_BYTES, &entry->parts[PART_PAYLOAD], error) &&
           buffer_append(&entry->parts[PART_GAPS], NULL, roster.gap_count * CACHE_GAP_BYTES,
                         error) &&
           roster_encode(&roster, &entry->parts[PART_ROSTER], error) &&
           entry_describe_parts(entry, error);
}

int main(int count, char **words)
{
    struct cache_entry entry = {0};
    struct config config;
    struct error error = {REASON_USAGE, "too few arguments"};
    bool ok = count >= FIXED_WORDS && config_load(NULL, &config, &error);

    if (ok) {
        struct writer writer = writer_make(&config, warnx);

        entry.record.patcher_version = config.min_patcher_version;
        ok = make_entry(count, words, &entry, &error) && writer_create(&writer, &error) &&
             writer_put(&writer, &entry, 1, &error);
        writer_close(&writer);
        cache_entry_free(&entry);
        config_free(&config);
    }
    if (!ok)
        fprintf(stderr, "plant_entry: %s\n", error.message);
    return !ok;
}
