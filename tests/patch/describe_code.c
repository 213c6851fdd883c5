/*
 * Usage: describe_code CUBIN
 *
 * Prints a line for each instruction: its section, its offset, the first register that it may write
 * and how many, and the masks of the predicates that it may read and is sure to overwrite.
 */
#include <stdio.h>

#include "common/file.h"
#include "image/cubin.h"
#include "sass/effects.h"

static void describe(const struct sass_arch *arch, const struct cubin_section *section)
{
    for (size_t at = 0; at + SASS_INSN_BYTES <= section->data.size; at += SASS_INSN_BYTES) {
        struct sass_insn insn = sass_load(section->data.data + at);
        struct sass_registers written = sass_registers_written(arch, insn);

        printf("%s %zu %u %u %u %u\n", section->name, at, written.first, written.count,
               sass_predicates_read(insn), sass_predicates_killed(insn));
    }
}

int main(int count, char **arguments)
{
    struct error error = {.message = "usage: describe_code CUBIN"};
    struct bytes image;
    struct cubin cubin;

    if (count != 2 || !file_map(arguments[1], &image, &error) ||
        !cubin_open(image, &cubin, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (size_t i = 0; sass_arch_find(cubin.sm) && i < cubin.section_count; i++) {
        if (cubin_is_code(&cubin.sections[i]))
            describe(sass_arch_find(cubin.sm), &cubin.sections[i]);
    }
    cubin_close(&cubin);
    file_unmap(&image);
    return 0;
}
