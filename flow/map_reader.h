/*
 * The ops that read a tensor map on the GPU, and work out the bytes that one copy reaches. They are
 * our statement of what the copy does, so the verifier only compares patched code with them.
 *
 * They run between a stub and the judge, with the map's address as JUDGE_ADDRESS. For the tile,
 * JUDGE_SIZE has its shared address. For the tensor, the box's coordinates lie from
 * BOUNDS_DEPTH_OBJECT on, where they leave the tensor's address as a shadow would have it.
 */
#ifndef WARPGUARD_FLOW_MAP_READER_H
#define WARPGUARD_FLOW_MAP_READER_H

#include "sass/op.h"
#include "sass/tile.h"

enum {
    MAP_READER_MOST_OPS = 256,
};

struct map_listing {
    uint32_t window;
    size_t count;
    struct sass_op ops[MAP_READER_MOST_OPS];
};

void flow_list_map_reader(struct sass_tile tile, bool of_tensor, uint32_t window,
                          struct map_listing *listing);

/* How many of its coordinates are those of a box. In other dimensions it may reach any index. */
static inline uint32_t flow_box_rank(struct sass_tile tile)
{
    return tile.mode == SASS_TILE_BOX ? tile.rank : tile.mode == SASS_TILE_FOUR_ROWS;
}

#endif
