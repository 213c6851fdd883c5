#include "image/scan.h"

#include <ar.h>
#include <gelf.h>
#include <string.h>

#include "image/fatbin.h"

/* The magic number, version 1 and a 16-byte header. */
#define FATBIN_SIGNATURE FATBIN_MAGIC "\x01\x00\x10\x00"
/* 64-bit, little-endian, version 1. */
#define ELF_SIGNATURE ELFMAG "\x02\x01\x01"
#define THIN_ARCHIVE_MAGIC "!<thin>\n"
#define LITERAL(text) (text), sizeof(text) - 1

enum {
    /* Rejecting a look-alike can take a pass over the file, so their number is bounded. */
    FALSE_START_LIMIT = 1000,
};

struct scanner {
    scan_visitor *visit;
    void *context;
    const char *member;
    unsigned false_start_count;
    struct error *error;
};

static bool starts_with(struct bytes bytes, const char *prefix, size_t size)
{
    return bytes.size >= size && memcmp(bytes.data, prefix, size) == 0;
}

static struct bytes tail(struct bytes bytes, size_t offset)
{
    return (struct bytes){bytes.data + offset, bytes.size - offset};
}

static bool is_cubin(struct bytes bytes)
{
    return starts_with(bytes, LITERAL(ELF_SIGNATURE)) && bytes.size >= sizeof(Elf64_Ehdr) &&
           load_u16(bytes.data + offsetof(Elf64_Ehdr, e_machine)) == EM_CUDA;
}

static bool identify(struct bytes window, struct image *image, struct error *error)
{
    struct fatbin fatbin;
    struct fatbin_entry entry;

    if (!image_identify(window, image, error))
        return false;
    if (image->kind != IMAGE_FATBIN)
        return true;
    if (!fatbin_open(image->bytes, &fatbin, error))
        return false;
    while (fatbin.rest.size) {
        if (!fatbin_next(&fatbin, &entry, error))
            return false;
    }
    return true;
}

static bool report(struct scanner *scanner, struct image image, enum scan_place place)
{
    struct scan_hit hit = {image, place, scanner->member};

    return scanner->visit(scanner->context, &hit, scanner->error);
}

/* Among data, what only looks like an image is passed over. Elsewhere it is damage. */
static bool try_candidate(struct scanner *scanner, struct bytes window, enum scan_place place,
                          size_t *used)
{
    struct image image;

    *used = 1;
    if (identify(window, &image, scanner->error)) {
        *used = image.bytes.size;
        return report(scanner, image, place);
    }
    if (place != SCAN_DATA_SECTION)
        return false;
    return ++scanner->false_start_count <= FALSE_START_LIMIT ||
           error_set(scanner->error, REASON_LIMIT, "it has more than %d malformed images",
                     FALSE_START_LIMIT);
}

/* The offset of the first `signature` that lies between `from` and `to`, or else `to`. */
static size_t find(struct bytes range, size_t from, size_t to, const char *signature, size_t size)
{
    const uint8_t *found = memmem(range.data + from, to - from, signature, size);

    return found ? (size_t)(found - range.data) : to;
}

/* Looks for cubins only between the fatbins, so that a fatbin's payloads are never paged in. */
static bool scan_range(struct scanner *scanner, struct bytes range, enum scan_place place)
{
    size_t next_fatbin = 0;

    for (size_t at = 0, used = 0; at < range.size; at += used) {
        if (at >= next_fatbin)
            next_fatbin = find(range, at, range.size, LITERAL(FATBIN_SIGNATURE));
        at = find(range, at, next_fatbin, LITERAL(ELF_SIGNATURE));
        used = 1;
        if (at < range.size && (at == next_fatbin || is_cubin(tail(range, at))) &&
            !try_candidate(scanner, tail(range, at), place, &used))
            return false;
    }
    return true;
}

static bool elf_failure(struct scanner *scanner, const char *what)
{
    return error_set(scanner->error, REASON_BAD_IMAGE, "%s is malformed: %s", what, elf_errmsg(-1));
}

static enum scan_place section_place(const char *name)
{
    return name && (strcmp(name, ".nv_fatbin") == 0 || strcmp(name, "__nv_relfatbin") == 0)
               ? SCAN_FATBIN_SECTION
               : SCAN_DATA_SECTION;
}

static bool scan_sections(struct scanner *scanner, Elf *elf, struct bytes file)
{
    GElf_Ehdr header;
    size_t count;
    size_t names;
    uint64_t scanned_bytes = 0;

    if (!gelf_getehdr(elf, &header) || elf_getshdrnum(elf, &count) != 0)
        return elf_failure(scanner, "the ELF header");
    if (header.e_shoff == 0)
        return scan_range(scanner, file, SCAN_DATA_SECTION);
    if (count == 0 || elf_getshdrstrndx(elf, &names) != 0)
        return error_set(scanner->error, REASON_BAD_IMAGE, "the ELF file is cut short");
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr fields;
        struct bytes content;

        if (!gelf_getshdr(section, &fields))
            return elf_failure(scanner, "a section header");
        if (fields.sh_type != SHT_PROGBITS)
            continue;
        /* Sections that overlap could make the work grow with the square of the file's size. */
        if (!bytes_slice(file, fields.sh_offset, fields.sh_size, &content) ||
            (scanned_bytes += content.size) > file.size)
            return error_set(scanner->error, REASON_BAD_IMAGE,
                             "section %zu does not fit in the file", elf_ndxscn(section));
        if (!scan_range(scanner, content, section_place(elf_strptr(elf, names, fields.sh_name))))
            return false;
    }
    return true;
}

/* libelf writes to the image only when asked to update it, so a read-only mapping is safe. */
static Elf *open_elf(struct bytes file)
{
    return elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_memory((char *)file.data, file.size);
}

static bool scan_host_elf(struct scanner *scanner, struct bytes file)
{
    Elf *elf = open_elf(file);
    bool ok = elf ? scan_sections(scanner, elf, file) : elf_failure(scanner, "the ELF file");

    elf_end(elf);
    return ok;
}

static bool scan_object(struct scanner *scanner, struct bytes file)
{
    struct image image;

    if (is_cubin(file))
        return identify(file, &image, scanner->error) && report(scanner, image, SCAN_WHOLE_FILE);
    /* A file may hold several fatbins in a row, as a section dumped from a program does. */
    if (starts_with(file, LITERAL(FATBIN_MAGIC)))
        return identify(file, &image, scanner->error) && scan_range(scanner, file, SCAN_WHOLE_FILE);
    if (starts_with(file, LITERAL(ELFMAG)))
        return scan_host_elf(scanner, file);
    if (file.size && identify(file, &image, scanner->error))
        return report(scanner, image, SCAN_WHOLE_FILE);
    return error_set(scanner->error, REASON_UNKNOWN_FILE,
                     "it is not a program, library, archive, fatbin, cubin or PTX file");
}

/* Sets `end` to where the next member's header would be. */
static bool scan_member(struct scanner *scanner, Elf *member, struct bytes archive, uint64_t *end)
{
    const Elf_Arhdr *header = elf_getarhdr(member);
    struct bytes content;

    if (!header || !header->ar_name ||
        !bytes_slice(archive, (uint64_t)elf_getbase(member), (uint64_t)header->ar_size, &content))
        return error_set(scanner->error, REASON_BAD_IMAGE, "an archive member is malformed");
    *end = align_up((uint64_t)elf_getbase(member) + content.size, 2);
    scanner->member = header->ar_name;
    /* Archives also hold symbol tables and the like. */
    return scan_object(scanner, content) || scanner->error->reason == REASON_UNKNOWN_FILE ||
           error_context(scanner->error, "%s", header->ar_name);
}

static bool scan_archive(struct scanner *scanner, struct bytes file)
{
    Elf *archive = open_elf(file);
    bool ok = archive || elf_failure(scanner, "the archive");

    for (uint64_t end = SARMAG; ok && end < file.size;) {
        Elf *member = elf_begin(-1, ELF_C_READ_MMAP, archive);

        ok =
            member ? scan_member(scanner, member, file, &end) : elf_failure(scanner, "the archive");
        if (ok && elf_next(member) == ELF_C_NULL && end < file.size)
            ok = elf_failure(scanner, "the archive");
        elf_end(member);
    }
    elf_end(archive);
    return ok;
}

bool scan_file(struct bytes file, scan_visitor *visit, void *context, struct error *error)
{
    struct scanner scanner = {.visit = visit, .context = context, .error = error};

    if (starts_with(file, LITERAL(THIN_ARCHIVE_MAGIC)))
        return error_set(error, REASON_UNKNOWN_FILE,
                         "it is a thin archive, which holds no code; name its object files");
    if (starts_with(file, LITERAL(ARMAG)))
        return scan_archive(&scanner, file);
    return scan_object(&scanner, file);
}

bool scan_is_program(struct bytes file)
{
    Elf *elf = starts_with(file, LITERAL(ELFMAG)) ? open_elf(file) : NULL;
    size_t count = 0;
    bool found = false;
    GElf_Phdr segment;

    if (elf && elf_getphdrnum(elf, &count) == 0) {
        for (size_t i = 0; i < count && !found && gelf_getphdr(elf, (int)i, &segment); i++)
            found = segment.p_type == PT_INTERP;
    }
    elf_end(elf);
    return found;
}
