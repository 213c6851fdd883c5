#include "shim/memory/books/tensor_map.h"

#include "abi/tensor_map.h"

static uint64_t field(const uint8_t *bytes, struct map_field where)
{
    return load_u32(bytes + where.at / 32 * sizeof(uint32_t)) >> where.at % 32 &
           ((UINT64_C(1) << where.width) - 1);
}

/* Of so many elements. With interleaving, a group of 16 or 32 bytes counts as one. */
static uint64_t row_bytes(const uint8_t *bytes, uint64_t count, const uint8_t *sizes)
{
    static const uint8_t groups[] = MAP_INTERLEAVED_SIZES;
    uint64_t interleave = field(bytes, MAP_INTERLEAVE);
    uint64_t size = interleave ? groups[interleave] : sizes[field(bytes, MAP_TYPE)];

    return align_up(count * size, 1 << MAP_SIZE_SHIFT) >> MAP_SIZE_SHIFT;
}

static uint64_t box_length(const uint8_t *bytes, uint32_t axis, bool has_step)
{
    return field(bytes, MAP_BOX(axis)) / (has_step ? field(bytes, MAP_STEP(axis)) + 1 : 1) + 1;
}

/* 0 if no map has such a tile. An interleaved box has one slice of channels. */
static uint64_t tile_bytes(const uint8_t *bytes, uint32_t rank)
{
    static const uint8_t sizes[MAP_TYPE_COUNT] = MAP_TILE_SIZES;
    static const uint8_t alignments[] = MAP_ROW_ALIGNMENTS;
    bool is_interleaved = field(bytes, MAP_INTERLEAVE);
    bool is_im2col = field(bytes, MAP_IM2COL);
    uint64_t alignment = alignments[field(bytes, MAP_ODD_SWIZZLE) ? ARRAY_LENGTH(alignments) - 1
                                                                  : field(bytes, MAP_SWIZZLE)];
    uint64_t tile = row_bytes(bytes, box_length(bytes, 0, is_interleaved && !is_im2col), sizes);

    if (tile % TENSOR_MAP_UNIT_BYTES)
        return 0;
    if (!is_interleaved)
        tile = align_up(tile, alignment);
    if (is_im2col)
        tile *= field(bytes, MAP_PIXELS) + 1;
    for (uint32_t axis = 1; !is_im2col && axis < rank; axis++)
        if (!is_interleaved || axis != rank - 2)
            tile *= box_length(bytes, axis, true);
    return align_up(tile, alignment);
}

static uint64_t span_bytes(const uint8_t *bytes, uint32_t rank)
{
    static const uint8_t sizes[MAP_TYPE_COUNT] = MAP_TENSOR_SIZES;
    uint64_t span = row_bytes(bytes, field(bytes, MAP_LENGTH(0)) + 1, sizes);

    for (uint32_t axis = 1; axis < rank; axis++) {
        uint64_t stride = field(bytes, MAP_STRIDE(axis)) | field(bytes, MAP_STRIDE_TOP(axis)) << 32;
        uint64_t reach;

        if (__builtin_mul_overflow(stride << MAP_STRIDE_SHIFT, field(bytes, MAP_LENGTH(axis)),
                                   &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return UINT64_MAX;
    }
    return span;
}

bool tensor_map_read(const void *bytes, struct tensor_map *map)
{
    uint64_t address = load_u64(bytes);
    uint32_t rank = (uint32_t)field(bytes, MAP_RANK) + 1;

    if (address == 0 || address % TENSOR_MAP_UNIT_BYTES || rank > MAP_MAX_RANK)
        return false;

    uint64_t tile = tile_bytes(bytes, rank);

    *map = (struct tensor_map){(uint32_t)tile, address, span_bytes(bytes, rank)};
    return tile > 0 && tile <= UINT32_MAX;
}
