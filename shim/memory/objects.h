/*
 * The objects that kernels may touch, for the checks on memory instructions. See docs/objects.md.
 * Any thread may call these, though not with the process lock held.
 */
#ifndef WARPGUARD_SHIM_MEMORY_OBJECTS_H
#define WARPGUARD_SHIM_MEMORY_OBJECTS_H

#include <cuda.h>

#include "abi/bounds.h"
#include "shim/memory/books/callers.h"
#include "shim/module.h"

enum object_state {
    OBJECT_UNKNOWN,
    OBJECT_LIVE,
    OBJECT_FREED,
};

struct object {
    enum object_state state;
    bool is_read_only;
    /*
     * A graph's own memory, or a piece of a pool. A graph may use it after the program has freed
     * it, so a node keeps the bounds that it was given until a notice covers them.
     */
    bool is_lent;
    struct bounds_range range;
};

/*
 * The object that a pointer stands for. It may lie at the object's end, or just before its start.
 * Where that leaves two live objects, the range spans both. Takes no lock, and writes nothing.
 */
struct object objects_find(uint64_t pointer);

/* Rises with every change. Takes no lock. */
uint64_t objects_generation(void);

/*
 * Writes up to `capacity` of the live objects as a bounds_table has them, and gives how many there
 * are. Lent memory is among them for as long as a graph may use it.
 */
size_t objects_snapshot(struct bounds_range *objects, size_t capacity, uint64_t *generation);

/*
 * Called after each change and before the program's call returns, one at a time and under the
 * guard's lock. They may use this header's functions. `range` is as a snapshot would have it. An
 * object that grows, shrinks or becomes read-only is removed and then added.
 */
struct objects_listener {
    void (*added)(struct bounds_range range);
    void (*removed)(struct bounds_range range);
};

/* Once, at the start. */
void objects_listen(const struct objects_listener *listener);

/* For a report. */
struct object_history {
    struct bounds_range range;
    const char *kind; /* as the log has it: "plain", "variable", ... */
    char name[256];   /* a variable's symbol, or "" */
    bool is_freed;
    bool is_read_only;
    char allocated_at[CALLERS_TEXT_BYTES];
    char freed_at[CALLERS_TEXT_BYTES]; /* "" unless it is freed */
};

/*
 * Of the object that `pointer` stood for at that generation, or else of the last one that it did.
 * False if none is remembered.
 */
MUST_CHECK bool objects_history(uint64_t pointer, uint64_t generation,
                                struct object_history *history);

/*
 * Makes objects of a module's variables in the current context, and of the device heap if the
 * module uses it. Call it before a kernel's first launch there. `addresses` has one for each of the
 * roster's variables, 0 where the driver has none, and lasts as long as the module and the context.
 */
MUST_CHECK CUresult objects_enter_module(const struct module *module, const struct edition *edition,
                                         const uint64_t **addresses);

/* The module or library with this handle has been unloaded. */
void objects_leave_module(const void *handle);

/* What a tensor map's 128 bytes say. */
struct tensor_map {
    uint32_t tile_bytes; /* that one copy takes of shared memory */
    uint64_t address;    /* of the tensor */
    uint64_t span_bytes; /* from there to the end of its last element */
};

/* False if they are no map that the shim can read. `bytes` need not be aligned. Takes no lock. */
MUST_CHECK bool tensor_map_read(const void *bytes, struct tensor_map *map);

/* Whether all of the tensor lies in one live object, which must be writable if it `stores`. */
bool tensor_map_fits(const struct tensor_map *map, bool stores);

#endif
