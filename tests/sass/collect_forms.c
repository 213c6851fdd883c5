/*
 * Usage: collect_forms < PATHS
 *
 * Prints "form SM FORM SAMPLE COUNT" for each distinct form in the files' cubins. Two instructions
 * have one form if they differ only in their schedule, in which registers they name (RZ and PT
 * apart), and in numbers of over eight bits. Then it prints the lines of waits.h.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "image/cubin.h"
#include "image/fatbin.h"
#include "image/scan.h"
#include "tests/sass/fields.h"
#include "tests/sass/waits.h"

enum {
    SLOT_BITS = 21,
    SLOTS = 1 << SLOT_BITS,
    SCHEDULE_AND_REUSE = SASS_FIELD(105, 23),
    UNKNOWN_OPERANDS = SASS_FIELD(12, 60),
};

static struct slot {
    struct sass_insn key;    /* with the architecture in place of the schedule */
    struct sass_insn sample; /* one that sets a scoreboard, if any does */
    uint64_t count;
} slots[SLOTS];

static struct sass_insn form_of(const struct sass_arch *arch, struct sass_insn insn)
{
    const struct sass_form *form = sass_form_find(arch, insn);
    struct sass_value fields[MAX_FIELDS];
    size_t count = form ? operand_fields(arch, form, insn, fields) : 0;

    if (!form)
        sass_set(&insn, UNKNOWN_OPERANDS, 0);
    for (size_t i = 0; i < count; i++) {
        if (fields[i].kind == VALUE_NUMBER && (fields[i].field & 0xff) <= 8 &&
            fields[i].field != SASS_DST)
            continue;
        /* Neither 0 nor all ones, which are how RZ and PT are stored. */
        sass_set_wide(&insn, fields[i].field, 1);
    }
    return insn;
}

static bool count_form(uint32_t sm, struct sass_insn key, struct sass_insn insn,
                       struct error *error)
{
    static size_t used;

    sass_set(&key, SCHEDULE_AND_REUSE, sm);

    uint64_t mixed =
        key.low * UINT64_C(0x9e3779b97f4a7c15) ^ key.high * UINT64_C(0xc2b2ae3d27d4eb4f);
    size_t at = (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);

    while (slots[at].count && !sass_equal(slots[at].key, key))
        at = (at + 1) % SLOTS;
    if (!slots[at].count) {
        if (++used > SLOTS / 2)
            return error_set(error, REASON_LIMIT, "too many forms");
        slots[at] = (struct slot){key, insn, 0};
    }
    if (sass_get(insn, SASS_WRITE_SCOREBOARD) != SASS_NO_SCOREBOARD ||
        sass_get(insn, SASS_READ_SCOREBOARD) != SASS_NO_SCOREBOARD)
        slots[at].sample = insn;
    slots[at].count++;
    return true;
}

static bool read_cubin(struct bytes image, struct error *error)
{
    struct cubin cubin;
    bool ok = true;

    if (!cubin_open(image, &cubin, error))
        return false;

    const struct sass_arch *arch = sass_arch_find(cubin.sm);

    for (size_t i = 0; arch && i < cubin.section_count; i++) {
        struct bytes code = cubin.sections[i].data;

        if (!cubin_is_code(&cubin.sections[i]))
            continue;
        waits_measure(cubin.sm, code);
        for (size_t at = 0; ok && at + SASS_INSN_BYTES <= code.size; at += SASS_INSN_BYTES) {
            struct sass_insn insn = sass_load(code.data + at);

            ok = count_form(cubin.sm, form_of(arch, insn), insn, error);
        }
    }
    cubin_close(&cubin);
    return ok;
}

static bool read_image(void *scratch, const struct scan_hit *hit, struct error *error)
{
    struct fatbin fatbin;
    struct fatbin_entry entry;
    struct image image;

    if (hit->image.kind != IMAGE_FATBIN)
        return hit->image.kind != IMAGE_CUBIN || read_cubin(hit->image.bytes, error);
    if (!fatbin_open(hit->image.bytes, &fatbin, error))
        return false;
    while (fatbin.rest.size > 0) {
        if (!fatbin_next(&fatbin, &entry, error))
            return false;
        if (entry.kind == IMAGE_CUBIN && sass_arch_find(entry.target.sm) &&
            !(fatbin_unpack(&entry, scratch, &image, error) && read_cubin(image.bytes, error)))
            return false;
    }
    return true;
}

int main(void)
{
    struct buffer scratch = {0};
    char path[4096];
    int status = 0;

    while (fgets(path, sizeof(path), stdin)) {
        struct error error;
        struct bytes file = {0};

        path[strcspn(path, "\n")] = '\0';
        if (!(file_map(path, &file, &error) && scan_file(file, read_image, &scratch, &error)) &&
            error.reason != REASON_UNKNOWN_FILE) {
            fprintf(stderr, "%s: %s\n", path, error.message);
            status = 1;
        }
        file_unmap(&file);
    }
    for (size_t i = 0; i < SLOTS; i++) {
        if (slots[i].count)
            printf("form %u %016" PRIx64 "%016" PRIx64 " %016" PRIx64 "%016" PRIx64 " %" PRIu64
                   "\n",
                   sass_get(slots[i].key, SCHEDULE_AND_REUSE), slots[i].key.high, slots[i].key.low,
                   slots[i].sample.high, slots[i].sample.low, slots[i].count);
    }
    waits_print();
    buffer_free(&scratch);
    return status;
}
