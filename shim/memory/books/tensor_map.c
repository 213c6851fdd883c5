#include "shim/memory/books/tensor_map.h"

enum {
    MAX_RANK = 5,
    STRIDE_UNIT_BYTES = 16,
};

/* Where each field starts, in bits. Ranks, lengths and steps are stored less one. */
enum {
    AT_IM2COL = 64,
    AT_RANK = 68,
    AT_TYPE = 71,
    AT_STRIDES = 96,
    AT_STRIDE_TOPS = 224,
    AT_LENGTHS = 256,
    AT_STEPS = 416,
    AT_BOX = 440,
};

static const uint8_t element_bytes[16] = {1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2};

/* No field crosses a 32-bit word. */
static uint64_t field(const uint8_t *bytes, unsigned at, unsigned width)
{
    return load_u32(bytes + at / 32 * sizeof(uint32_t)) >> at % 32 & ((UINT64_C(1) << width) - 1);
}

bool tensor_map_read(const void *bytes, struct tensor_map *map)
{
    uint64_t rank = field(bytes, AT_RANK, 3) + 1;
    uint64_t element = element_bytes[field(bytes, AT_TYPE, 4)];
    uint64_t span = element;
    uint64_t tile = element;

    if (rank > MAX_RANK || !element || field(bytes, AT_IM2COL, 1))
        return false;
    for (unsigned i = 0; i < rank; i++) {
        uint64_t stride = i == 0 ? element
                                 : (field(bytes, AT_STRIDES + 32 * (i - 1), 32) |
                                    field(bytes, AT_STRIDE_TOPS + 4 * (i - 1), 4) << 32) *
                                       STRIDE_UNIT_BYTES;
        uint64_t reach;

        if (__builtin_mul_overflow(stride, field(bytes, AT_LENGTHS + 32 * i, 32), &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return false;
        tile *= field(bytes, AT_BOX + 8 * i, 8) / (field(bytes, AT_STEPS + 3 * i, 3) + 1) + 1;
    }
    *map = (struct tensor_map){(uint32_t)tile, load_u64(bytes), span};
    return tile <= UINT32_MAX;
}
