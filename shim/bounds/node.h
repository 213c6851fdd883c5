/* One kernel node of an executable graph, whose bounds must follow allocations and frees. */
#ifndef WARPGUARD_SHIM_BOUNDS_NODE_H
#define WARPGUARD_SHIM_BOUNDS_NODE_H

#include "shim/bounds/limits.h"
#include "shim/bounds/ranges.h"

struct graph_node {
    CUgraphNode handle; /* in the graph that was instantiated; NULL once it is gone from there */
    size_t inner_count; /* of the nodes that follow in a list, and lie in this one's own graphs */
    bool is_device_updatable;

    /* The rest is zero unless it is a kernel that takes bounds. */
    CUDA_KERNEL_NODE_PARAMS_v2 params; /* without the arguments */
    struct buffer packed;              /* those, and the private parameter, as the GPU has them */
    uint32_t plan_id;
    struct station *station;
    bool needs_table;
    bool is_fresh; /* it has been refreshed since it was read */
};

/* Takes what a node was given, private parameter included. */
MUST_CHECK bool node_read(struct graph_node *node, const CUDA_KERNEL_NODE_PARAMS_v2 *params,
                          struct error *error);
void node_clear(struct graph_node *node);

/*
 * Gives the node the bounds that hold now. `usable` is the objects as a graph's table has them.
 * Adds to `watched` the memory whose allocation or free would change those bounds.
 */
MUST_CHECK bool node_refresh(struct graph_node *node, CUgraphExec exec, const struct ranges *usable,
                             struct ranges *watched, struct error *error);

/* If this fails, the node keeps the table that it had. */
MUST_CHECK bool node_set_table(struct graph_node *node, CUgraphExec exec, uint64_t table,
                               struct error *error);

/*
 * For a node that cannot be followed any longer: it leaves every origin to the standing table,
 * which is slow but always true.
 */
MUST_CHECK bool node_retire(struct graph_node *node, CUgraphExec exec, struct error *error);

#endif
