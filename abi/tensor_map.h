/*
 * A tensor map, which the shim and the checks on the GPU both read. NVIDIA does not document the
 * format: see docs/bulk-copies.md.
 */
#ifndef WARPGUARD_ABI_TENSOR_MAP_H
#define WARPGUARD_ABI_TENSOR_MAP_H

#include <stdint.h>

enum {
    MAP_ALIGNMENT_SHIFT = 6,
    MAP_MOST_PLACES = 64, /* in a row of limits */
    MAP_MAX_RANK = 5,
    MAP_STRIDE_SHIFT = 4,
    MAP_SIZE_SHIFT = 2, /* sizes of elements are in quarters of a byte */
    MAP_TYPE_COUNT = 16,
};

/* In bits. None crosses a 32-bit word. The tensor's address is in the first two. */
struct map_field {
    uint32_t at;
    uint32_t width;
};

#define MAP_FIELD(at, width) ((struct map_field){at, width})
#define MAP_IM2COL MAP_FIELD(64, 1)
#define MAP_TYPE MAP_FIELD(71, 4)
#define MAP_INTERLEAVE MAP_FIELD(75, 2)
#define MAP_SWIZZLE MAP_FIELD(77, 2)
#define MAP_ODD_SWIZZLE MAP_FIELD(86, 1)
/* The first dimension has no stride. */
#define MAP_STRIDE(dimension) MAP_FIELD(64 + 32 * (dimension), 32)
#define MAP_STRIDE_TOP(dimension) MAP_FIELD(220 + 4 * (dimension), 4)
/* These are stored less one. */
#define MAP_RANK MAP_FIELD(68, 3)
#define MAP_LENGTH(dimension) MAP_FIELD(256 + 32 * (dimension), 32)
#define MAP_STEP(dimension) MAP_FIELD(416 + 3 * (dimension), 3)
#define MAP_BOX(dimension) MAP_FIELD(440 + 8 * (dimension), 8)
#define MAP_PIXELS MAP_FIELD(480, 16)

/* An element's size in the tensor and in a tile, by MAP_TYPE; 0 for a type that is not known. */
#define MAP_TENSOR_SIZES                                                                           \
    {                                                                                              \
        4, 8, 16, 16, 32, 32, 8, 16, 16, 32, 8, 2, 2, 3, 0, 0                                      \
    }
#define MAP_TILE_SIZES                                                                             \
    {                                                                                              \
        4, 8, 16, 16, 32, 32, 8, 16, 16, 32, 8, 2, 4, 4, 0, 0                                      \
    }
/* What takes their place, by MAP_INTERLEAVE. */
#define MAP_INTERLEAVED_SIZES                                                                      \
    {                                                                                              \
        0, 64, 128, 128                                                                            \
    }
/* A tile's rows are padded to a multiple of this, by MAP_SWIZZLE. With MAP_ODD_SWIZZLE, the last.
 */
#define MAP_ROW_ALIGNMENTS                                                                         \
    {                                                                                              \
        16, 32, 64, 128                                                                            \
    }

#endif
