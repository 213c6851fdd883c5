/* What the readers of line tables and of frame data share. */
#ifndef WARPGUARD_IMAGE_DEBUG_READ_H
#define WARPGUARD_IMAGE_DEBUG_READ_H

#include "image/cubin.h"

/* An address of code that a relocation puts into debug data. */
struct debug_address {
    const struct cubin_reloc *reloc;
    uint32_t section; /* 0 if it has no such relocation */
    uint64_t offset;
};

static inline struct debug_address debug_address_at(const struct cubin *cubin, uint32_t section,
                                                    uint64_t position)
{
    const struct cubin_reloc *reloc = cubin_reloc_within(&cubin->sections[section], position, 1);
    struct bytes field;

    if (!reloc || reloc->type != CUBIN_RELOC_64 ||
        !bytes_slice(cubin->sections[section].data, position, sizeof(uint64_t), &field))
        return (struct debug_address){0};

    const struct cubin_symbol *symbol = &cubin->symbols[reloc->symbol];
    uint64_t addend = cubin->sections[reloc->table].header.sh_type == SHT_REL
                          ? load_u64(field.data)
                          : (uint64_t)reloc->addend;

    return (struct debug_address){reloc, symbol->section, symbol->entry.st_value + addend};
}

/* Anything appended to the section would be hit by a relocation that lies beyond it. */
static inline bool debug_can_grow(const struct cubin_section *section)
{
    return !(section->header.sh_flags & SHF_ALLOC) && section->header.sh_type == SHT_PROGBITS &&
           section->reloc_count &&
           section->relocs[section->reloc_count - 1].offset < section->data.size;
}

/* Reads the low 64 bits of a LEB128 number, or skips a signed one. False if it is cut short. */
static inline bool debug_read_number(struct bytes data, size_t *cursor, uint64_t *value)
{
    *value = 0;
    for (uint64_t shift = 0; *cursor < data.size; shift += 7) {
        uint8_t byte = data.data[(*cursor)++];

        *value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Skips a length and that many bytes, which it returns. */
static inline bool debug_read_block(struct bytes data, size_t *cursor, struct bytes *block)
{
    uint64_t size;

    if (!debug_read_number(data, cursor, &size) || !bytes_slice(data, *cursor, size, block))
        return false;
    *cursor += block->size;
    return true;
}

#endif
