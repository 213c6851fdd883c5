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

bool code_map_moves(const struct code_map *map, enum code_layer layer, uint64_t start, uint64_t end)
{
    for (size_t i = copies_before(map, start);
         start < end && i < map->copy_count && map->copies[i].old_start < end; i++) {
        const struct code_copy *copy = &map->copies[i];

        if (layer == CODE_HEADS ? copy->head_end > copy->cut
                                : copy->cut < copy->old_end && copy->cut < end)
            return true;
    }
    return false;
}

static uint64_t boundary_in_heads(const struct code_map *map, uint64_t offset)
{
    size_t before = copies_before(map, offset);
    const struct code_copy *copy = &map->copies[before < map->copy_count ? before : before - 1];

    if (offset <= copy->old_start)
        return offset;
    if (offset < copy->cut && align_up(offset, INSN_BYTES) < copy->cut)
        return code_map_target(map, align_up(offset, INSN_BYTES));
    return offset > copy->head_end ? offset : copy->head_end;
}

static uint64_t boundary_in_tails(const struct code_map *map, uint64_t offset)
{
    uint64_t next = offset < map->old_size ? align_up(offset, INSN_BYTES) : map->old_size;
    size_t before = copies_before(map, next);
    const struct code_copy *copy = &map->copies[before];

    if (before < map->copy_count && next >= copy->old_start)
        return code_map_target(map, next > copy->cut ? next : copy->cut);
    return before ? map->copies[before - 1].new_end : code_map_target(map, map->copies[0].cut);
}

uint64_t code_map_boundary(const struct code_map *map, enum code_layer layer, uint64_t offset)
{
    return layer == CODE_HEADS ? boundary_in_heads(map, offset) : boundary_in_tails(map, offset);
}

/* The copy that `target` may lie in, or NULL. */
static const struct code_copy *copy_around(const struct code_map *map, uint32_t target)
{
    size_t low = 0;

    if (target < map->old_size) {
        low = copies_before(map, target);
        return low < map->copy_count && map->copies[low].old_start <= target ? &map->copies[low]
                                                                             : NULL;
    }
    for (size_t high = map->copy_count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (map->copies[middle].new_end < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low < map->copy_count ? &map->copies[low] : NULL;
}

bool code_map_origin(const struct code_map *map, uint32_t target, uint32_t *offset)
{
    const struct code_copy *copy = copy_around(map, target);

    *offset = target;
    if (!copy)
        return !map->copy_count || target < map->old_size;

    uint32_t low = copy->old_start / INSN_BYTES;

    for (uint32_t high = copy->old_end / INSN_BYTES - 1; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (map->places[middle].start < target)
            low = middle + 1;
        else
            high = middle;
    }
    *offset = low * INSN_BYTES;
    return map->places[low].start == target;
}
