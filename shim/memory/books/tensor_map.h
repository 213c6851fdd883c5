/* Reads a tensor map. Libraries make theirs without the driver's calls, so only its bytes tell. */
#ifndef WARPGUARD_SHIM_MEMORY_BOOKS_TENSOR_MAP_H
#define WARPGUARD_SHIM_MEMORY_BOOKS_TENSOR_MAP_H

#include "common/bytes.h"

enum {
    TENSOR_MAP_UNIT_BYTES = 16, /* of its address, and of each row that is copied */
};

/* What a tensor map's 128 bytes say. */
struct tensor_map {
    uint32_t tile_bytes; /* that one copy takes of shared memory */
    uint64_t address;    /* of the tensor */
    uint64_t span_bytes; /* from there to the end of its last element, or UINT64_MAX */
};

/* False if they are no map that the shim can read. `bytes` need not be aligned. */
MUST_CHECK bool tensor_map_read(const void *bytes, struct tensor_map *map);

#endif
