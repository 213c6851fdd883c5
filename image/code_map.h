/* Where each instruction of a code section lies once it has been patched. */
#ifndef WARPGUARD_IMAGE_CODE_MAP_H
#define WARPGUARD_IMAGE_CODE_MAP_H

#include "common/bytes.h"

/* A function that was emitted again. Its new start is that of its first instruction. */
struct code_copy {
    uint32_t old_start;
    uint32_t old_end;
    uint32_t new_end;
};

/* Each is 0 where it is as it was. */
struct code_place {
    uint32_t start; /* where control arrives: at the code that was inserted before it, if any */
    uint32_t own;   /* where the instruction itself lies */
};

/* A zeroed map leaves everything in its place. */
struct code_map {
    struct code_place *places; /* for each old instruction */
    size_t old_size;
    struct code_copy *copies; /* in order, both before and after */
    size_t copy_count;
};

MUST_CHECK bool code_map_start(struct code_map *map, size_t old_size, struct error *error);
void code_map_free(struct code_map *map);

/* `offset` is that of an old instruction. */
struct code_place *code_map_at(const struct code_map *map, uint32_t offset);

/* Where a branch to an old offset must go. */
uint64_t code_map_target(const struct code_map *map, uint64_t offset);
/* The inverse of that. False if nothing may branch to `target`, which lies below any new check. */
MUST_CHECK bool code_map_origin(const struct code_map *map, uint32_t target, uint32_t *offset);
/* Where a byte of an old instruction lies. */
uint64_t code_map_byte(const struct code_map *map, uint64_t offset);

/* The first copy with any old offset from `start` up to `end`, or NULL. */
const struct code_copy *code_map_copy_within(const struct code_map *map, uint64_t start,
                                             uint64_t end);
/*
 * Where a boundary between old instructions lies among the copies, of which there is at least one.
 * It keeps their order, and what did not move takes no room.
 */
uint32_t code_map_boundary(const struct code_map *map, uint64_t offset);

#endif
