/* The input is the stored manifest of an entry with two gaps, under a rule that names a reason. */
#include <string.h>

#include "cache/admission.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char sentence[] = "the profile leaves it out";
    uint8_t gaps[2 * CACHE_GAP_BYTES] = {7, 0, 0, 0, 16, 0, 0, 0, 7, 0, 0, 0, 32};
    struct config_rule rule = {.kind = RULE_ACCEPT_GAP_REASON, .value = (char[]){"profile"}};
    const struct config config = {.rules = &rule, .rule_count = 1};
    const struct cache_entry entry = {
        .record.gap_count = 2,
        .parts =
            {[PART_GAPS] = {gaps, sizeof(gaps), 0}, [PART_MANIFEST] = {(uint8_t *)data, size, 0}},
    };
    struct error error;

    require(admission_judge(&config, &entry, NULL, &error) == ADMISSION_REFUSE ||
            memmem(data, size, sentence, strlen(sentence)));
    return 0;
}
