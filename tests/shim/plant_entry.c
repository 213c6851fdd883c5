/*
 * Stores a cache entry that no patcher made, so that the shim can be tested by itself:
 *
 *     plant_entry DIGEST PTX_SM PAYLOAD_FILE GAPS INEXACT [KERNEL COUNT BYTES PRIVATE_OFFSET]...
 */
#include <stdlib.h>

#include "abi/roster.h"
#include "common/file.h"
#include "image/size.h"
#include "tests/shim/plant.h"

enum {
    FIXED_WORDS = 6,
    KERNEL_WORDS = 4,
    MAX_KERNELS = 8,
};

static uint32_t number(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

bool make_entry(int count, char **words, struct cache_entry *entry, struct error *error)
{
    if (count < FIXED_WORDS)
        return error_set(error, REASON_USAGE, "too few arguments");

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
    return file_read(words[3], IMAGE_MAX_CODE_BYTES, &entry->parts[PART_PAYLOAD], error) &&
           buffer_append(&entry->parts[PART_GAPS], NULL, roster.gap_count * CACHE_GAP_BYTES,
                         error) &&
           roster_encode(&roster, &entry->parts[PART_ROSTER], error) &&
           entry_describe_parts(entry, error);
}
