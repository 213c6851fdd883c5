/* Listing a graph's kernel nodes, with those of the graphs within it. */
#ifndef WARPGUARD_SHIM_BOUNDS_WALK_H
#define WARPGUARD_SHIM_BOUNDS_WALK_H

#include "shim/bounds/node.h"

struct node_list {
    struct graph_node *nodes;
    size_t count;
    struct ranges allocations; /* that the graph's own nodes make */
};

/*
 * The order is that in which the driver pairs nodes when it updates one graph from another. A node
 * that holds graphs is listed too, before their nodes. Free the list whatever the result.
 */
MUST_CHECK bool walk_graph(CUgraph graph, struct node_list *list, struct error *error);
void node_list_free(struct node_list *list);

/* Only the call that adds a conditional node tells of its graphs. */
MUST_CHECK bool walk_note_conditional(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *params,
                                      struct error *error);

#endif
