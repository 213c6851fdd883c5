/*
 * Snapshots of the live objects, in device memory. A lane holds those of one stream and is written
 * only through that stream, so the stream's own order keeps a snapshot whole while a kernel has it.
 */
#ifndef WARPGUARD_SHIM_BOUNDS_LANES_H
#define WARPGUARD_SHIM_BOUNDS_LANES_H

#include "shim/bounds/station.h"
#include "shim/memory/books/snapshot.h"

/* From taking a table until the launch is in the stream, no other thread may write the lane. */
struct lane_hold {
    struct lane *lane; /* or NULL */
    CUstream stream;
};

/*
 * A table that is true for the next launch on a stream of the station's context. Under capture, or
 * if the driver fails, that is the station's standing table. Whatever the result, follow it with
 * lanes_release(). `scope` is NULL for a graph, whose table has all and seldom changes its address.
 */
MUST_CHECK bool lanes_take(struct station *station, CUstream stream,
                           const struct snapshot_scope *scope, struct lane_hold *hold,
                           uint64_t *table, struct error *error);
void lanes_release(struct lane_hold *hold);

/* The station's context has ended, and their memory with it. */
void lanes_forget(struct station *station);

#endif
