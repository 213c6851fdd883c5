/*
 * libelf encodes every structure, but the layout is ours: elf_update rejects the toolkit number
 * that some cubins keep in e_version, and it does not move segments along with their sections.
 */
#include "image/cubin_write.h"

#include "image/size.h"

#include <string.h>

enum {
    TABLE_ALIGNMENT = 8,
};

static bool encode(Elf_Type type, void *structure, size_t size, uint8_t *to, struct error *error)
{
    Elf_Data source = {.d_buf = structure, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
    Elf_Data target = source;

    target.d_buf = to;
    if (!elf64_xlatetof(&target, &source, ELFDATA2LSB))
        return error_set(error, REASON_PATCH_FAILED, "libelf: %s", elf_errmsg(-1));
    return true;
}

bool cubin_draft_start(struct cubin_draft *draft, const struct cubin *cubin, struct error *error)
{
    size_t count = cubin->section_count;

    while (cubin_is_mercury(&cubin->sections[count - 1]) && count > 1)
        count--;
    *draft = (struct cubin_draft){.cubin = cubin};
    for (size_t i = 0; i < count; i++) {
        struct cubin_draft_section *section =
            ARRAY_PUSH(draft->sections, draft->section_count, error);

        if (!section)
            return false;
        if (!cubin_is_mercury(&cubin->sections[i])) {
            section->name = cubin->sections[i].name;
            section->header = cubin->sections[i].header;
            section->original = cubin->sections[i].data;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        const GElf_Shdr *header = &draft->sections[i].header;

        if (header->sh_type == SHT_RELA && header->sh_info < count)
            draft->sections[header->sh_info].addend_table = i;
    }
    return true;
}

void cubin_draft_free(struct cubin_draft *draft)
{
    for (size_t i = 0; i < draft->section_count; i++)
        buffer_free(&draft->sections[i].edited);
    free(draft->sections);
    *draft = (struct cubin_draft){0};
}

struct buffer *cubin_draft_edit(struct cubin_draft *draft, uint32_t index, struct error *error)
{
    if (index >= draft->section_count || draft->sections[index].header.sh_type == SHT_NULL) {
        error_format(error, REASON_PATCH_FAILED, "section %u cannot be edited", index);
        return NULL;
    }

    struct cubin_draft_section *section = &draft->sections[index];

    if (!section->is_edited &&
        !buffer_append(&section->edited, section->original.data, section->original.size, error))
        return NULL;
    section->is_edited = true;
    return &section->edited;
}

/* Appends `prefix` and `name` to a string table as one string. */
static bool add_string(struct cubin_draft *draft, uint32_t table, const char *prefix,
                       const char *name, uint32_t *offset, struct error *error)
{
    struct buffer *strings = cubin_draft_edit(draft, table, error);

    if (!strings)
        return false;
    *offset = (uint32_t)strings->size;
    return buffer_append(strings, prefix, strlen(prefix), error) &&
           buffer_append(strings, name, strlen(name) + 1, error);
}

static bool add_section(struct cubin_draft *draft, const char *prefix, const char *name,
                        GElf_Shdr header, struct error *error)
{
    if (!add_string(draft, draft->cubin->names_section, prefix, name, &header.sh_name, error))
        return false;

    struct cubin_draft_section *section = ARRAY_PUSH(draft->sections, draft->section_count, error);

    if (!section)
        return false;
    section->name = name;
    section->header = header;
    section->header.sh_offset = UINT64_MAX; /* after everything else */
    return true;
}

bool cubin_draft_add_section(struct cubin_draft *draft, const char *name, GElf_Shdr header,
                             uint32_t *index, struct error *error)
{
    *index = (uint32_t)draft->section_count;
    return add_section(draft, "", name, header, error);
}

bool cubin_draft_add_symbol(struct cubin_draft *draft, const char *name, GElf_Sym entry,
                            struct error *error)
{
    uint32_t symbols = draft->cubin->symbol_section;

    if (!add_string(draft, draft->sections[symbols].header.sh_link, "", name, &entry.st_name,
                    error))
        return false;

    struct buffer *table = cubin_draft_edit(draft, symbols, error);

    return table && buffer_append(table, NULL, sizeof(entry), error) &&
           encode(ELF_T_SYM, &entry, sizeof(entry), table->data + table->size - sizeof(entry),
                  error);
}

static bool add_addend_table(struct cubin_draft *draft, uint32_t target, struct error *error)
{
    const GElf_Shdr header = {
        .sh_type = SHT_RELA,
        .sh_flags = SHF_INFO_LINK,
        .sh_link = draft->cubin->symbol_section,
        .sh_info = target,
        .sh_addralign = TABLE_ALIGNMENT,
        .sh_entsize = sizeof(Elf64_Rela),
    };

    if (!add_section(draft, ".rela", draft->sections[target].name, header, error))
        return false;
    draft->sections[target].addend_table = (uint32_t)draft->section_count - 1;
    return true;
}

/* A REL entry is the start of a RELA one. */
static size_t reloc_bytes(const struct cubin_draft *draft, uint32_t table)
{
    return draft->sections[table].header.sh_type == SHT_RELA ? sizeof(Elf64_Rela)
                                                             : sizeof(Elf64_Rel);
}

bool cubin_draft_append_reloc(struct cubin_draft *draft, const struct cubin_reloc *reloc,
                              struct error *error)
{
    Elf64_Rela entry = {reloc->offset, ELF64_R_INFO(reloc->symbol, reloc->type), reloc->addend};
    struct buffer *table = cubin_draft_edit(draft, reloc->table, error);
    uint8_t bytes[sizeof(entry)];

    return table && encode(ELF_T_RELA, &entry, sizeof(entry), bytes, error) &&
           buffer_append(table, bytes, reloc_bytes(draft, reloc->table), error);
}

bool cubin_draft_add_reloc(struct cubin_draft *draft, const struct cubin_reloc *reloc,
                           struct error *error)
{
    struct cubin_reloc placed = *reloc;

    if (!draft->sections[reloc->section].addend_table &&
        !add_addend_table(draft, reloc->section, error))
        return false;
    placed.table = draft->sections[reloc->section].addend_table;
    return cubin_draft_append_reloc(draft, &placed, error);
}

bool cubin_draft_move_reloc(struct cubin_draft *draft, const struct cubin_reloc *reloc,
                            uint64_t offset, struct error *error)
{
    struct buffer *table = cubin_draft_edit(draft, reloc->table, error);

    return table && encode(ELF_T_ADDR, &offset, sizeof(offset),
                           table->data + reloc->ordinal * reloc_bytes(draft, reloc->table), error);
}

static bool replace_symbol(struct cubin_draft *draft, uint32_t symbol, Elf64_Sym entry,
                           struct error *error)
{
    struct buffer *table = cubin_draft_edit(draft, draft->cubin->symbol_section, error);

    return table &&
           encode(ELF_T_SYM, &entry, sizeof(entry), table->data + symbol * sizeof(entry), error);
}

bool cubin_draft_resize_symbol(struct cubin_draft *draft, uint32_t symbol, uint64_t size_bytes,
                               struct error *error)
{
    Elf64_Sym entry = draft->cubin->symbols[symbol].entry;

    entry.st_size = size_bytes;
    return replace_symbol(draft, symbol, entry, error);
}

bool cubin_draft_rename_symbol(struct cubin_draft *draft, uint32_t symbol, const char *name,
                               struct error *error)
{
    Elf64_Sym entry = draft->cubin->symbols[symbol].entry;
    uint32_t strings = draft->sections[draft->cubin->symbol_section].header.sh_link;

    return add_string(draft, strings, "", name, &entry.st_name, error) &&
           replace_symbol(draft, symbol, entry, error);
}

/* Where a section was, and where it goes. */
struct placement {
    uint32_t index;
    uint64_t old_start;
    uint64_t old_size;
    uint64_t start;
    struct bytes contents;
};

static int compare_placements(const void *left, const void *right)
{
    const struct placement *a = left;
    const struct placement *b = right;

    if (a->old_start != b->old_start)
        return COMPARE(a->old_start, b->old_start);
    if (a->old_size != b->old_size)
        return COMPARE(a->old_size, b->old_size);
    return COMPARE(a->index, b->index);
}

/* Keeps the sections in their order in the file, and returns where the last one ends. */
static uint64_t place_sections(struct cubin_draft *draft, struct placement *placements)
{
    uint64_t end = sizeof(Elf64_Ehdr);

    for (uint32_t i = 0; i < draft->section_count; i++) {
        const struct cubin_draft_section *section = &draft->sections[i];

        placements[i] = (struct placement){
            .index = i,
            .old_start = section->header.sh_offset,
            .old_size = section->original.size,
            .contents = section->is_edited ? buffer_bytes(&section->edited) : section->original,
        };
    }
    ARRAY_SORT(placements, draft->section_count, compare_placements);
    for (size_t i = 0; i < draft->section_count; i++) {
        struct cubin_draft_section *section = &draft->sections[placements[i].index];
        GElf_Shdr *header = &section->header;

        if (header->sh_type == SHT_NULL)
            continue;
        header->sh_offset = align_up(end, header->sh_addralign ? header->sh_addralign : 1);
        if (section->is_edited)
            header->sh_size = section->edited.size;
        placements[i].start = header->sh_offset;
        end = header->sh_offset + placements[i].contents.size;
    }
    return end;
}

/* A segment goes on holding the same sections, or else the program header table. */
static GElf_Phdr move_segment(const struct cubin_draft *draft, const struct placement *placements,
                              const GElf_Phdr *old, uint64_t table_offset)
{
    GElf_Phdr segment = *old;
    uint64_t end = 0;

    if (old->p_offset == draft->cubin->header.e_phoff && old->p_filesz > 0) {
        segment.p_offset = table_offset;
        return segment;
    }
    for (size_t i = 0; i < draft->section_count; i++) {
        const struct placement *section = &placements[i];

        if (!section->start || section->old_start < old->p_offset ||
            section->old_start - old->p_offset > old->p_filesz ||
            section->old_size > old->p_filesz - (section->old_start - old->p_offset) ||
            (section->old_size == 0) != (old->p_filesz == 0))
            continue;
        if (!end)
            segment.p_offset = section->start;
        end = old->p_filesz ? section->start + section->contents.size : segment.p_offset;
    }
    if (end) {
        segment.p_filesz = end - segment.p_offset;
        segment.p_memsz = old->p_memsz - old->p_filesz + segment.p_filesz;
    }
    return segment;
}

static bool write_tables(struct cubin_draft *draft, const struct placement *placements,
                         GElf_Ehdr *header, uint8_t *file, struct error *error)
{
    const struct cubin *cubin = draft->cubin;
    bool extended = draft->section_count >= SHN_LORESERVE;

    header->e_shnum = extended ? 0 : (uint16_t)draft->section_count;
    draft->sections[0].header.sh_size = extended ? draft->section_count : 0;
    for (size_t i = 0; i < draft->section_count; i++) {
        if (!encode(ELF_T_SHDR, &draft->sections[i].header, sizeof(Elf64_Shdr),
                    file + header->e_shoff + i * sizeof(Elf64_Shdr), error))
            return false;
    }
    for (size_t i = 0; i < cubin->segment_count; i++) {
        GElf_Phdr segment = move_segment(draft, placements, &cubin->segments[i], header->e_phoff);

        if (!encode(ELF_T_PHDR, &segment, sizeof(segment),
                    file + header->e_phoff + i * sizeof(segment), error))
            return false;
    }
    return encode(ELF_T_EHDR, header, sizeof(*header), file, error);
}

bool cubin_draft_write(struct cubin_draft *draft, struct buffer *out, struct error *error)
{
    const struct cubin *cubin = draft->cubin;
    struct placement *placements = array_new(draft->section_count, sizeof(*placements), error);
    GElf_Ehdr header = cubin->header;

    if (!placements)
        return false;
    header.e_flags = cubin_flags_without_mercury(cubin);
    header.e_shoff = align_up(place_sections(draft, placements), TABLE_ALIGNMENT);

    uint64_t size = header.e_shoff + draft->section_count * sizeof(Elf64_Shdr);

    header.e_phoff = cubin->segment_count ? size : 0;
    size += cubin->segment_count * sizeof(Elf64_Phdr);

    /* Alignment alone can make a small file's sections spread far apart. */
    bool written =
        (size <= IMAGE_MAX_CODE_BYTES ||
         error_set(error, REASON_LIMIT, "the patched cubin would be larger than 1 GiB")) &&
        buffer_append(out, NULL, size, error) &&
        write_tables(draft, placements, &header, out->data, error);

    for (size_t i = 0; written && i < draft->section_count; i++) {
        if (placements[i].contents.size)
            memcpy(out->data + placements[i].start, placements[i].contents.data,
                   placements[i].contents.size);
    }
    free(placements);
    return written;
}
