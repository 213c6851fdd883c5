#include "sass/tile.h"

enum {
    RANK = SASS_FIELD(79, 3),
    IS_IM2COL = SASS_FIELD(82, 1),
    HAS_HALO = SASS_FIELD(83, 1), /* of a load, whose operands then add rows */
    SCATTERS = SASS_FIELD(83, 1),
    GATHERS = SASS_FIELD(84, 1),
};

bool sass_tile_of(const struct sass_instruction *instruction, struct sass_tile *tile)
{
    const struct sass_access *shared = instruction->accesses;
    struct sass_insn insn = instruction->bits;
    bool has_four_rows = sass_get(insn, shared->stores ? GATHERS : SCATTERS);

    *tile = (struct sass_tile){
        .mode = sass_get(insn, IS_IM2COL) ? SASS_TILE_IM2COL : SASS_TILE_BOX,
        .rank = sass_get(insn, RANK) + 1,
        .coordinates = shared->uniform_base + 1 + shared->stores, /* after a load's barrier */
    };
    if (has_four_rows && tile->mode == SASS_TILE_IM2COL)
        return false;
    if (has_four_rows)
        tile->mode = SASS_TILE_FOUR_ROWS;
    return shared->uniform_base != SASS_NO_REGISTER &&
           !(shared->stores && sass_get(insn, HAS_HALO));
}
