/* Kernels and their parameters, from a cubin's .nv.info.KERNEL sections. */
#include "tests/driver/standin.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "image/fatbin.h"

#define INFO_PREFIX ".nv.info."

enum {
    FORMAT_WITH_PAYLOAD = 4,
    KPARAM_INFO = 0x17,
    KPARAM_INFO_V2 = 0x45,
    SYMBOL_IS_KERNEL = 0x10,
};

struct open_cubin {
    struct buffer bytes;
    Elf *elf;
    size_t names_index;
};

static bool open_cubin(struct bytes bytes, unsigned sm, struct open_cubin *cubin)
{
    struct buffer scratch = {0};
    struct fatbin_entry entry;
    struct image image;
    struct error error;
    bool ok = image_identify(bytes, &image, &error);

    *cubin = (struct open_cubin){0};
    if (ok && image.kind == IMAGE_FATBIN)
        ok = fatbin_select(bytes, sm, false, &entry, &error) &&
             fatbin_unpack(&entry, &scratch, &image, &error);
    ok = ok && image.kind == IMAGE_CUBIN && image_runs_on(image.kind, image.target, sm) &&
         buffer_append(&cubin->bytes, image.bytes.data, image.bytes.size, &error);
    buffer_free(&scratch);
    elf_version(EV_CURRENT);
    return ok && (cubin->elf = elf_memory((char *)cubin->bytes.data, cubin->bytes.size)) &&
           elf_getshdrstrndx(cubin->elf, &cubin->names_index) == 0;
}

static void close_cubin(struct open_cubin *cubin)
{
    elf_end(cubin->elf);
    buffer_free(&cubin->bytes);
}

static Elf_Scn *find_section(const struct open_cubin *cubin, const char *prefix, const char *rest,
                             GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(cubin->elf, section));) {
        gelf_getshdr(section, header);

        const char *name = elf_strptr(cubin->elf, cubin->names_index, header->sh_name);

        if (strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name + strlen(prefix), rest) == 0)
            return section;
    }
    return NULL;
}

static void read_param(const uint8_t *record, struct layout *layout)
{
    unsigned ordinal = load_u16(record + 8);
    unsigned offset = load_u16(record + 10);
    unsigned size = record[1] == KPARAM_INFO ? load_u32(record + 12) >> 18 : load_u16(record + 12);

    if (ordinal >= MAX_PARAMS)
        abort();
    layout->offsets[ordinal] = offset;
    layout->sizes[ordinal] = size;
    layout->count++;
    if (offset + size > layout->size)
        layout->size = offset + size;
}

bool read_layout(struct bytes image, unsigned sm, const char *kernel, struct layout *layout)
{
    struct open_cubin cubin;
    struct digest digest;
    struct error error;
    GElf_Shdr info;

    *layout = (struct layout){0};
    if (open_cubin(image, sm, &cubin) && find_section(&cubin, INFO_PREFIX, kernel, &info) &&
        digest_compute(buffer_bytes(&cubin.bytes), &digest, &error)) {
        const uint8_t *record = cubin.bytes.data + info.sh_offset;

        for (const uint8_t *end = record + info.sh_size; record < end;) {
            if (record[1] == KPARAM_INFO || record[1] == KPARAM_INFO_V2)
                read_param(record, layout);
            record += 4 + (record[0] == FORMAT_WITH_PAYLOAD ? load_u16(record + 2) : 0);
        }
        digest_to_text(&digest, layout->cubin_digest);
        layout->is_known = true;
    }
    close_cubin(&cubin);
    return layout->is_known;
}

char *read_kernel_name(struct bytes image, unsigned sm, unsigned index)
{
    struct open_cubin cubin;
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *table =
        open_cubin(image, sm, &cubin) ? find_section(&cubin, ".symtab", "", &header) : NULL;
    char *name = NULL;

    for (int i = 0; table && !name && gelf_getsym(elf_getdata(table, NULL), i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & SYMBOL_IS_KERNEL) &&
            index-- == 0)
            name = strdup(elf_strptr(cubin.elf, header.sh_link, symbol.st_name));
    close_cubin(&cubin);
    return name;
}

static bool find_symbol(const struct open_cubin *cubin, const char *name, Elf_Data **symbols,
                        GElf_Sym *symbol)
{
    GElf_Shdr header = {0};

    *symbols = elf_getdata(find_section(cubin, ".symtab", "", &header), NULL);
    for (int i = 0; *symbols && gelf_getsym(*symbols, i, symbol); i++)
        if (strcmp(elf_strptr(cubin->elf, header.sh_link, symbol->st_name), name) == 0)
            return true;
    return false;
}

bool read_addresses(struct bytes image, unsigned sm, const char *variable, uint64_t base,
                    struct buffer *contents)
{
    struct open_cubin cubin;
    struct error error;
    Elf_Data *symbols;
    GElf_Shdr header;
    GElf_Sym list;
    GElf_Sym code;
    GElf_Rela reloc;
    bool found = open_cubin(image, sm, &cubin) && find_symbol(&cubin, variable, &symbols, &list) &&
                 buffer_append(contents, NULL, list.st_size, &error);

    for (Elf_Scn *table = NULL; found && (table = elf_nextscn(cubin.elf, table));) {
        if (gelf_getshdr(table, &header)->sh_type != SHT_RELA || header.sh_info != list.st_shndx)
            continue;
        for (int i = 0; gelf_getrela(elf_getdata(table, NULL), i, &reloc); i++)
            if (reloc.r_offset - list.st_value < list.st_size &&
                gelf_getsym(symbols, (int)GELF_R_SYM(reloc.r_info), &code))
                store_u64(contents->data + (reloc.r_offset - list.st_value),
                          base + ((uint64_t)code.st_shndx << 16) + (uint64_t)reloc.r_addend);
    }
    close_cubin(&cubin);
    return found;
}
