/* Where each instruction of a code section lies once it has been patched. */
#ifndef WARPGUARD_IMAGE_CODE_MAP_H
#define WARPGUARD_IMAGE_CODE_MAP_H

#include "common/bytes.h"

/*
 * A function that was emitted again. Its head lies in its own old slots, and its tail behind the
 * section's. Either may be empty, and a head that ends the section may run on past the old end.
 */
struct code_copy {
    uint32_t old_start;
    uint32_t old_end;
    uint32_t cut;      /* the old offset of the tail's first instruction, or `old_end` */
    uint32_t head_end; /* where the hop to the tail lies, or `new_end` */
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

/*
 * Debug data must keep the order of addresses, which only each of these two layers does. In a
 * layer, the instructions that lie in the other take no room, but a slot that they left keeps its
 * meaning.
 */
enum code_layer {
    CODE_HEADS, /* and all that stayed */
    CODE_TAILS,
};

/* Whether the layer has moved any of the code from `start` up to `end`. */
bool code_map_moves(const struct code_map *map, enum code_layer layer, uint64_t start,
                    uint64_t end);
/* Where a boundary between old instructions lies in a layer that has moved some. */
uint64_t code_map_boundary(const struct code_map *map, enum code_layer layer, uint64_t offset);

#endif
