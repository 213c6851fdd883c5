#include "image/code_map.h"

enum {
    INSN_BYTES = 16,
};

bool code_map_start(struct code_map *map, size_t old_size, struct error *error)
{
    *map =
        (struct code_map){.places = array_new(old_size / INSN_BYTES, sizeof(*map->places), error)};
    map->old_size = map->places ? old_size : 0;
    return map->places != NULL;
}

void code_map_free(struct code_map *map)
{
    free(map->places);
    free(map->copies);
    *map = (struct code_map){0};
}

struct code_place *code_map_at(const struct code_map *map, uint32_t offset)
{
    return &map->places[offset / INSN_BYTES];
}

static struct code_place place_of(const struct code_map *map, uint64_t offset)
{
    return offset < map->old_size ? *code_map_at(map, (uint32_t)offset) : (struct code_place){0};
}

uint64_t code_map_target(const struct code_map *map, uint64_t offset)
{
    uint32_t start = place_of(map, offset).start;

    return start ? start + offset % INSN_BYTES : offset;
}

uint64_t code_map_byte(const struct code_map *map, uint64_t offset)
{
    uint32_t own = place_of(map, offset).own;

    return own ? own + offset % INSN_BYTES : offset;
}

/* How many copies end at or before `offset`. */
static size_t copies_before(const struct code_map *map, uint64_t offset)
{
    size_t low = 0;

    for (size_t high = map->copy_count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (map->copies[middle].old_end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct code_copy *code_map_copy_within(const struct code_map *map, uint64_t start,
                                             uint64_t end)
{
    size_t next = copies_before(map, start);

    return start < end && next < map->copy_count && map->copies[next].old_start < end
               ? &map->copies[next]
               : NULL;
}

uint32_t code_map_boundary(const struct code_map *map, uint64_t offset)
{
    uint64_t next = offset < map->old_size ? align_up(offset, INSN_BYTES) : map->old_size;
    uint32_t start = place_of(map, next).start;

    if (start)
        return start;

    size_t before = copies_before(map, next);

    return before ? map->copies[before - 1].new_end
                  : code_map_at(map, map->copies[0].old_start)->start;
}

bool code_map_origin(const struct code_map *map, uint32_t target, uint32_t *offset)
{
    size_t low = 0;

    *offset = target;
    if (!map->copy_count || target < map->old_size)
        return code_map_target(map, target) == target;
    for (size_t high = map->old_size / INSN_BYTES; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (code_map_boundary(map, middle * INSN_BYTES) <= target)
            low = middle + 1;
        else
            high = middle;
    }
    *offset = (uint32_t)(low ? low - 1 : 0) * INSN_BYTES;
    return code_map_target(map, *offset) == target;
}
