#include "shim/memory/objects.h"

#include <stdio.h>

#include "shim/memory/state.h"

struct object objects_find(uint64_t pointer)
{
    return lookup_pointer(&guard.table, pointer);
}

struct object objects_find_variable(uint64_t address)
{
    return lookup_byte(&guard.table, address);
}

uint64_t objects_generation(void)
{
    return guard.table.version / 2;
}

struct object_digest objects_digest(uint64_t *generation)
{
    return lookup_digest(&guard.table, generation);
}

static size_t snapshot(bool has_whole_pools, struct bounds_range *objects, size_t capacity,
                       uint64_t *generation)
{
    guard_lock();

    size_t count = lookup_all(&guard.table, has_whole_pools, objects, capacity);

    *generation = objects_generation();
    guard_unlock();
    return count;
}

size_t objects_snapshot(struct bounds_range *objects, size_t capacity, uint64_t *generation)
{
    return snapshot(false, objects, capacity, generation);
}

size_t objects_snapshot_for_graph(struct bounds_range *objects, size_t capacity,
                                  uint64_t *generation)
{
    return snapshot(true, objects, capacity, generation);
}

void objects_listen(const struct objects_listener *listener)
{
    guard.table.listener = *listener;
}

bool objects_history(uint64_t pointer, uint64_t generation, struct object_history *history)
{
    struct lifetime known;

    guard_lock();

    bool found = lookup_past(&guard.table, pointer, generation, &known);

    guard_unlock();
    if (!found)
        return false;
    *history = (struct object_history){
        .range = {known.object.low, known.object.high},
        .kind = allocation_kind_names[known.kind],
        .is_freed = known.freed_generation <= generation,
        .is_read_only = known.is_read_only,
    };
    (void)snprintf(history->name, sizeof(history->name), "%s", known.name ? known.name : "");
    callers_format(known.allocated_at, &guard, history->allocated_at);
    if (history->is_freed)
        callers_format(known.freed_at, &guard, history->freed_at);
    return true;
}

bool tensor_map_fits(const struct tensor_map *map, bool stores)
{
    const struct object object = lookup_byte(&guard.table, map->address);
    uint64_t room = object.range.end - map->address;

    return object.state == OBJECT_LIVE && !(stores && object.is_read_only) &&
           map->span_bytes <= (stores ? room - room % TENSOR_MAP_UNIT_BYTES : room);
}
