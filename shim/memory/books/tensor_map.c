#include "shim/memory/books/tensor_map.h"

enum {
    MAX_RANK = 5,
};

/* Where each field starts, in bits. Ranks, lengths and steps are stored less one. */
enum {
    AT_IM2COL = 64,
    AT_RANK = 68,
    AT_TYPE = 71,
    AT_INTERLEAVE = 75,
    AT_SWIZZLE = 77,
    AT_SWIZZLE_96 = 86,
    AT_STRIDES = 96,
    AT_STRIDE_TOPS = 224,
    AT_LENGTHS = 256,
    AT_STEPS = 416,
    AT_BOX = 440,
    AT_PIXELS = 480,
};

/* Of an element, in each space. */
struct bits {
    unsigned global;
    unsigned shared;
};

/* No field crosses a 32-bit word. */
static uint64_t field(const uint8_t *bytes, unsigned at, unsigned width)
{
    return load_u32(bytes + at / 32 * sizeof(uint32_t)) >> at % 32 & ((UINT64_C(1) << width) - 1);
}

/* With interleaving, a group of 16 or 32 bytes counts as an element. */
static struct bits element_bits(const uint8_t *bytes)
{
    static const struct bits types[16] = {{8, 8},   {16, 16}, {32, 32}, {32, 32}, {64, 64},
                                          {64, 64}, {16, 16}, {32, 32}, {32, 32}, {64, 64},
                                          {16, 16}, {4, 4},   {4, 8},   {6, 8}};
    static const struct bits groups[4] = {{0, 0}, {128, 128}, {256, 256}};
    uint64_t interleave = field(bytes, AT_INTERLEAVE, 2);

    return interleave ? groups[interleave] : types[field(bytes, AT_TYPE, 4)];
}

static uint64_t whole_bytes(uint64_t count, unsigned bits)
{
    return (count * bits + 7) / 8;
}

static uint64_t box_length(const uint8_t *bytes, unsigned axis, bool has_step)
{
    uint64_t step = has_step ? field(bytes, AT_STEPS + 3 * axis, 3) + 1 : 1;

    return field(bytes, AT_BOX + 8 * axis, 8) / step + 1;
}

/* A swizzled row is padded to the swizzle's width. An interleaved box has one slice of channels. */
static uint64_t tile_bytes(const uint8_t *bytes, unsigned rank)
{
    bool is_interleaved = field(bytes, AT_INTERLEAVE, 2);
    bool is_im2col = field(bytes, AT_IM2COL, 1);
    uint64_t swizzle_bytes = UINT64_C(16) << field(bytes, AT_SWIZZLE, 2);
    uint64_t length = is_interleaved && is_im2col ? 1 : box_length(bytes, 0, is_interleaved);
    uint64_t tile = whole_bytes(length, element_bits(bytes).shared);

    if (!is_interleaved)
        tile = align_up(tile, swizzle_bytes);
    if (is_im2col)
        tile *= field(bytes, AT_PIXELS, 10) + 1;
    for (unsigned axis = 1; !is_im2col && axis < rank; axis++)
        if (!is_interleaved || axis != rank - 2)
            tile *= box_length(bytes, axis, true);
    return align_up(tile, swizzle_bytes);
}

bool tensor_map_read(const void *bytes, struct tensor_map *map)
{
    unsigned rank = (unsigned)field(bytes, AT_RANK, 3) + 1;
    uint64_t span = whole_bytes(field(bytes, AT_LENGTHS, 32) + 1, element_bits(bytes).global);

    if (rank > MAX_RANK || span == 0 || field(bytes, AT_SWIZZLE_96, 1))
        return false;
    for (unsigned axis = 1; axis < rank; axis++) {
        uint64_t stride = field(bytes, AT_STRIDES + 32 * (axis - 1), 32) |
                          field(bytes, AT_STRIDE_TOPS + 4 * (axis - 1), 4) << 32;
        uint64_t reach;

        if (__builtin_mul_overflow(stride * TENSOR_MAP_UNIT_BYTES,
                                   field(bytes, AT_LENGTHS + 32 * axis, 32), &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return false;
    }

    uint64_t tile = tile_bytes(bytes, rank);

    *map = (struct tensor_map){(uint32_t)tile, load_u64(bytes), span};
    return tile <= UINT32_MAX && span <= INT64_MAX;
}
