/*
 * Executable graphs. A node outlives the bounds that it was given, so before each launch the nodes
 * that an allocation or a free has touched are given new ones.
 */
#ifndef WARPGUARD_SHIM_BOUNDS_REPLAY_H
#define WARPGUARD_SHIM_BOUNDS_REPLAY_H

#include "shim/bounds/walk.h"

/* Each of these follows a call that has succeeded, and gives its result. */
MUST_CHECK CUresult replay_add(CUgraphExec exec, CUgraph graph, unsigned long long flags);
/* `params` has the private parameter. */
MUST_CHECK CUresult replay_set_kernel(CUgraphExec exec, CUgraphNode node,
                                      const CUDA_KERNEL_NODE_PARAMS_v2 *params);
/* The graph within `node`, or the whole if that is NULL, has taken the parameters of `source`. */
MUST_CHECK CUresult replay_set_graph(CUgraphExec exec, CUgraphNode node, CUgraph source);

/* These come before the driver's call. */
void replay_remove(CUgraphExec exec);
/* False if some nodes could not be given bounds after an update of the whole. */
bool replay_allows_update(CUgraphExec exec);
/* The nodes within `node` are about to end, and so is that one unless it `stays`. */
MUST_CHECK CUresult replay_lose_node(CUgraphNode node, bool stays);

/*
 * The driver names an executable graph's nodes by those of the graph that it was made from, so that
 * one is destroyed only with the last of them. True if that is so for this graph.
 */
bool replay_adopts(CUgraph graph);

/* `call` launches or uploads. `own` is what `stream` means to it. */
CUresult replay_run(__typeof__(cuGraphLaunch) *call, CUgraphExec exec, CUstream stream,
                    CUstream own);

#endif
