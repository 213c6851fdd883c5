/* Which part of a tensor a copy names. */
#ifndef WARPGUARD_SASS_TILE_H
#define WARPGUARD_SASS_TILE_H

#include "sass/instruction.h"

enum sass_tile_mode {
    SASS_TILE_BOX,
    SASS_TILE_IM2COL,
    SASS_TILE_FOUR_ROWS, /* only its first coordinate is a box's */
    SASS_TILE_MODE_COUNT,
};

struct sass_tile {
    enum sass_tile_mode mode;
    uint32_t rank;        /* a GPU faults unless the map has the same */
    uint32_t coordinates; /* the first of their uniform registers */
};

/* For an instruction whose first access has a map. False if its tile's size is not known. */
MUST_CHECK bool sass_tile_of(const struct sass_instruction *instruction, struct sass_tile *tile);

#endif
