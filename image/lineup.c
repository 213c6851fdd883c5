/* The symbol table is read by hand because the shim does not link libelf. */
#include "image/lineup.h"

#include <elf.h>
#include <string.h>

#include "image/ptx.h"

enum {
    STO_CUDA_ENTRY = 0x10,
    MAX_NAME_BYTES = 1 << 28, /* in all, since names can overlap */
};

bool lineup_add(struct lineup *lineup, struct bytes name, struct error *error)
{
    struct digest digest;

    if (!digest_compute(name, &digest, error))
        return false;
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        lineup->names.bytes[i] ^= digest.bytes[i];
    lineup->kernel_count++;
    return true;
}

bool lineup_equal(const struct lineup *left, const struct lineup *right)
{
    return left->kernel_count == right->kernel_count && digest_equal(&left->names, &right->names);
}

static bool read_section(struct bytes cubin, uint64_t index, Elf64_Shdr *section)
{
    uint64_t table = load_u64(cubin.data + offsetof(Elf64_Ehdr, e_shoff));
    struct bytes header;

    if (!bytes_slice(cubin, table + index * sizeof(*section), sizeof(*section), &header))
        return false;
    memcpy(section, header.data, sizeof(*section));
    return true;
}

static bool find_symbols(struct bytes cubin, struct bytes *symbols, struct bytes *names)
{
    Elf64_Shdr section;

    for (uint64_t i = 0; read_section(cubin, i, &section); i++)
        if (section.sh_type == SHT_SYMTAB)
            return bytes_slice(cubin, section.sh_offset, section.sh_size, symbols) &&
                   read_section(cubin, section.sh_link, &section) &&
                   bytes_slice(cubin, section.sh_offset, section.sh_size, names);
    return false;
}

static bool add_cubin_kernels(struct bytes cubin, struct lineup *lineup, struct error *error)
{
    struct bytes symbols;
    struct bytes names;
    size_t name_bytes = 0;
    Elf64_Sym symbol;

    if (load_u16(cubin.data + offsetof(Elf64_Ehdr, e_type)) != ET_EXEC)
        return true;
    if (!find_symbols(cubin, &symbols, &names))
        return error_set(error, REASON_BAD_IMAGE, "the cubin has no symbol table");
    for (size_t at = 0; at + sizeof(symbol) <= symbols.size; at += sizeof(symbol)) {
        memcpy(&symbol, symbols.data + at, sizeof(symbol));
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & STO_CUDA_ENTRY) ||
            symbol.st_shndx == SHN_UNDEF)
            continue;
        if (symbol.st_name >= names.size)
            return error_set(error, REASON_BAD_IMAGE, "a kernel's name lies outside its table");

        struct bytes name = {names.data + symbol.st_name, names.size - symbol.st_name};

        name.size = strnlen((const char *)name.data, name.size);
        if ((name_bytes += name.size) > MAX_NAME_BYTES)
            return error_set(error, REASON_LIMIT, "the kernels' names take over 256 MiB");
        if (!lineup_add(lineup, name, error))
            return false;
    }
    return true;
}

bool lineup_of_image(const struct image *code, struct lineup *lineup, struct error *error)
{
    struct bytes rest = code->bytes;
    struct bytes name;

    *lineup = (struct lineup){0};
    if (code->kind == IMAGE_CUBIN)
        return add_cubin_kernels(code->bytes, lineup, error);
    while (ptx_next_kernel(&rest, &name))
        if (!lineup_add(lineup, name, error))
            return false;
    return true;
}
