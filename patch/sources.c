/*
 * Finds sites in DWARF line tables, through libdw. Every code section starts at address 0, so the
 * tables are first relocated as though each section's index were the high half of its address.
 */
#include "patch/plan.h"

#include <elfutils/libdw.h>
#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

static uint32_t find_line_table(const struct cubin *cubin)
{
    for (uint32_t i = 1; i < cubin->section_count; i++) {
        if (strcmp(cubin->sections[i].name, ".debug_line") == 0 && cubin->sections[i].data.size)
            return i;
    }
    return 0;
}

static bool relocate(const struct cubin *cubin, uint32_t index, struct buffer *copy,
                     struct error *error)
{
    const struct cubin_section *section = &cubin->sections[index];

    if (!buffer_append(copy, cubin->image.data, cubin->image.size, error))
        return false;
    for (size_t i = 0; i < section->reloc_count; i++) {
        const struct cubin_reloc *reloc = &section->relocs[i];
        const struct cubin_symbol *symbol = &cubin->symbols[reloc->symbol];
        bool in_place = cubin->sections[reloc->table].header.sh_type == SHT_REL;
        struct bytes field;

        if (reloc->type == CUBIN_RELOC_64 && bytes_slice(section->data, reloc->offset, 8, &field))
            store_u64(copy->data + section->header.sh_offset + reloc->offset,
                      ((uint64_t)symbol->section << 32) + symbol->entry.st_value +
                          (in_place ? load_u64(field.data) : (uint64_t)reloc->addend));
    }
    return true;
}

/* libdw would inflate the first kind without a bound, and open the file that the second names. */
static void hide_unsafe_sections(const struct cubin *cubin, struct buffer *copy)
{
    for (size_t i = 1; i < cubin->section_count; i++) {
        const char *name = cubin->sections[i].name;

        if (strncmp(name, ".z", 2) == 0 || strstr(name, "debugaltlink"))
            store_u32(copy->data + cubin->header.e_shoff + i * sizeof(Elf64_Shdr) +
                          offsetof(Elf64_Shdr, sh_type),
                      SHT_NOBITS);
    }
}

/* The row that covers `address`, or NULL. Rows come sorted by address. */
static Dwarf_Line *find_row(Dwarf_Lines *lines, size_t count, uint64_t address)
{
    size_t low = 0;
    Dwarf_Addr start = 0;
    bool ends = true;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (dwarf_lineaddr(dwarf_onesrcline(lines, middle), &start) == 0 && start <= address)
            low = middle + 1;
        else
            high = middle;
    }

    Dwarf_Line *row = low ? dwarf_onesrcline(lines, low - 1) : NULL;

    if (!row || dwarf_lineendsequence(row, &ends) != 0 || dwarf_lineaddr(row, &start) != 0)
        return NULL;
    return ends || start >> 32 != address >> 32 ? NULL : row;
}

static bool name_sites(Dwarf_Lines *lines, size_t count, struct manifest *manifest,
                       struct error *error)
{
    for (size_t i = 0; i < manifest->site_count; i++) {
        struct manifest_site *site = &manifest->sites[i];
        Dwarf_Line *row = find_row(lines, count, (uint64_t)site->section << 32 | site->offset);
        const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
        char text[512];
        int line = 0;

        if (site->source || !site->section || !file || dwarf_lineno(row, &line) != 0 || line <= 0)
            continue;
        (void)snprintf(text, sizeof(text), "%.480s:%d", file, line);
        site->source = plan_copy_text(text, error);
        if (!site->source)
            return false;
    }
    return true;
}

static _Thread_local jmp_buf escape;

/* libdw's own handler exits, and none may return. */
__attribute__((noreturn)) static void on_no_memory(void)
{
    longjmp(escape, 1);
}

/* A table that cannot be read only costs source lines, but a lack of memory is an error. */
static bool read_tables(Dwarf *dwarf, struct manifest *manifest, struct error *error)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    size_t count;

    for (Dwarf_Off at = 0;;) {
        errno = 0;
        if (dwarf_next_lines(dwarf, at, &at, &unit, NULL, NULL, &lines, &count) != 0)
            return errno != ENOMEM || error_no_memory(error);
        if (!name_sites(lines, count, manifest, error))
            return false;
    }
}

static bool read_tables_or_escape(Dwarf *dwarf, struct manifest *manifest, struct error *error)
{
    (void)dwarf_new_oom_handler(dwarf, on_no_memory);
    if (setjmp(escape))
        return error_no_memory(error);
    return read_tables(dwarf, manifest, error);
}

bool plan_add_sources(const struct cubin *cubin, struct manifest *manifest, struct error *error)
{
    uint32_t table = find_line_table(cubin);
    struct buffer copy = {0};

    if (!table || !manifest->sites[0].section)
        return true;
    if (!relocate(cubin, table, &copy, error))
        return false;
    hide_unsafe_sections(cubin, &copy);
    errno = 0;

    Elf *elf = elf_memory((char *)copy.data, copy.size);
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    bool added = dwarf ? read_tables_or_escape(dwarf, manifest, error)
                       : errno != ENOMEM || error_no_memory(error);

    (void)dwarf_end(dwarf);
    (void)elf_end(elf);
    buffer_free(&copy);
    return added;
}
