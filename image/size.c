/* The ELF headers are read by hand here because libelf must be told the size first. */
#include "image/size.h"

#include <elf.h>
#include <string.h>

#include "image/fatbin.h"
#include "image/ptx.h"

#define TILE_IR_MAGIC "\x7fTileIR"

enum {
    CUDA_12_ELF_VERSION = 120,
    CUDA_12_PTX_VERSION = 8,
    CUDA_ABI_WITH_SM_IN_LOW_BYTE = 7,
    /* Like SHT_NOBITS, these have a size and no bytes in the file. */
    SHT_CUDA_GLOBAL = 0x70000007,
    SHT_CUDA_LOCAL = 0x70000009,
    SHT_CUDA_SHARED = 0x7000000a,
    SHT_CUDA_RESERVED_SHARED = 0x70000015,
};

/* Stops at the first difference, so it never reads past the end of a short string. */
static bool starts_with(struct bytes window, const char *magic)
{
    return window.size >= strlen(magic) &&
           strncmp((const char *)window.data, magic, strlen(magic)) == 0;
}

static bool has_file_bytes(const Elf64_Shdr *section)
{
    switch (section->sh_type) {
    case SHT_NULL:
    case SHT_NOBITS:
    case SHT_CUDA_GLOBAL:
    case SHT_CUDA_LOCAL:
    case SHT_CUDA_SHARED:
    case SHT_CUDA_RESERVED_SHARED:
        return false;
    default:
        return true;
    }
}

/* Grows `extent` to take in a range, and returns whether that lies in the window. */
static bool cover(struct bytes window, uint64_t offset, uint64_t size, size_t *extent)
{
    struct bytes range;

    if (size == 0)
        return true;
    if (size <= SIZE_MAX - offset && offset + size > *extent)
        *extent = offset + size;
    return bytes_slice(window, offset, size, &range);
}

static bool cover_sections(struct bytes window, const Elf64_Ehdr *header, size_t *extent)
{
    Elf64_Shdr section;
    uint64_t count = header->e_shnum;

    if (header->e_shentsize != sizeof(section) || header->e_shoff == 0 ||
        !cover(window, header->e_shoff, sizeof(section), extent))
        return false;

    const uint8_t *table = window.data + header->e_shoff;

    if (count == 0) /* too many for the header's field */
        count = load_u64(table + offsetof(Elf64_Shdr, sh_size));
    if (count > window.size || !cover(window, header->e_shoff, count * sizeof(section), extent))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        memcpy(&section, table + i * sizeof(section), sizeof(section));
        if (has_file_bytes(&section) && !cover(window, section.sh_offset, section.sh_size, extent))
            return false;
    }
    return true;
}

static bool cover_segments(struct bytes window, const Elf64_Ehdr *header, size_t *extent)
{
    Elf64_Phdr segment;

    if (header->e_phnum == 0)
        return true;
    if (header->e_phentsize != sizeof(segment) ||
        !cover(window, header->e_phoff, header->e_phnum * sizeof(segment), extent))
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        memcpy(&segment, window.data + header->e_phoff + i * sizeof(segment), sizeof(segment));
        if (!cover(window, segment.p_offset, segment.p_filesz, extent))
            return false;
    }
    return true;
}

static bool identify_cubin(struct bytes window, struct image *image, struct error *error)
{
    Elf64_Ehdr header;
    size_t extent = sizeof(header);

    if (window.size < sizeof(header))
        return error_set(error, REASON_BAD_IMAGE, "the ELF header is cut short");
    memcpy(&header, window.data, sizeof(header));
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        header.e_machine != EM_CUDA)
        return error_set(error, REASON_BAD_IMAGE, "the ELF file is not a 64-bit cubin");

    /* A header that points further than this is damaged, and not merely that of a large cubin. */
    size_t plausible = window.size < IMAGE_MAX_BYTES ? window.size : IMAGE_MAX_BYTES;

    if (window.size > IMAGE_MAX_CODE_BYTES)
        window.size = IMAGE_MAX_CODE_BYTES;

    bool covered =
        cover_sections(window, &header, &extent) && cover_segments(window, &header, &extent);

    if (extent > IMAGE_MAX_CODE_BYTES && extent <= plausible)
        return error_set(error, REASON_LIMIT, "the cubin is larger than 1 GiB");
    if (!covered)
        return error_set(error, REASON_BAD_IMAGE,
                         "the cubin's headers are malformed or point past byte %zu", window.size);

    unsigned sm_shift = header.e_ident[EI_ABIVERSION] <= CUDA_ABI_WITH_SM_IN_LOW_BYTE ? 0 : 8;

    *image = (struct image){
        .kind = IMAGE_CUBIN,
        .bytes = {window.data, extent},
        .target = {header.e_flags >> sm_shift & 0xff, TARGET_GENERIC},
    };
    return true;
}

static bool identify_ptx(struct bytes window, struct image *image, struct error *error)
{
    size_t limit = window.size > IMAGE_MAX_CODE_BYTES ? IMAGE_MAX_CODE_BYTES + 1 : window.size;
    size_t length = limit ? strnlen((const char *)window.data, limit) : 0;

    *image = (struct image){.kind = IMAGE_PTX, .bytes = {window.data, length}};
    if (length > IMAGE_MAX_CODE_BYTES)
        return error_set(error, REASON_LIMIT, "the text is longer than 1 GiB");
    if (!ptx_read_target(image->bytes, &image->target))
        return error_set(error, REASON_BAD_IMAGE, "the image is not a cubin, a fatbin or PTX");
    return true;
}

bool image_identify(struct bytes window, struct image *image, struct error *error)
{
    struct fatbin fatbin;

    if (starts_with(window, ELFMAG))
        return identify_cubin(window, image, error);
    if (starts_with(window, TILE_IR_MAGIC)) {
        *image = (struct image){IMAGE_TILE_IR, {window.data, strlen(TILE_IR_MAGIC)}, {0}};
        return true;
    }
    if (!starts_with(window, FATBIN_MAGIC))
        return identify_ptx(window, image, error);
    if (!fatbin_open(window, &fatbin, error))
        return false;
    *image = (struct image){.kind = IMAGE_FATBIN, .bytes = fatbin.bytes};
    return true;
}

bool image_check_kind(enum image_kind kind, struct error *error)
{
    const char *name = kind == IMAGE_TILE_IR  ? "Tile IR"
                       : kind == IMAGE_LTO_IR ? "LTO IR"
                                              : "of an unknown kind";

    return kind == IMAGE_CUBIN || kind == IMAGE_PTX ||
           error_set(error, REASON_UNSUPPORTED_IMAGE,
                     "the code is %s, which WarpGuard cannot compile", name);
}

/* In the older cubin ABI, the ELF version is the toolkit's. */
bool image_predates_cuda_12(const struct image *code)
{
    const uint8_t *header = code->bytes.data;

    if (code->kind == IMAGE_PTX)
        return ptx_major_version(code->bytes) < CUDA_12_PTX_VERSION;
    return header[EI_ABIVERSION] <= CUDA_ABI_WITH_SM_IN_LOW_BYTE &&
           load_u32(header + offsetof(Elf64_Ehdr, e_version)) < CUDA_12_ELF_VERSION;
}

bool image_runs_on(enum image_kind kind, struct image_target target, uint32_t gpu_sm)
{
    if (target.scope == TARGET_EXACT)
        return target.sm == gpu_sm;
    if (kind == IMAGE_CUBIN || target.scope == TARGET_FAMILY)
        return target.sm / 10 == gpu_sm / 10 && target.sm <= gpu_sm;
    return target.sm <= gpu_sm;
}
