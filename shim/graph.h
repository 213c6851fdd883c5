/* What graph.c offers beside its hooks. */
#ifndef WARPGUARD_SHIM_GRAPH_H
#define WARPGUARD_SHIM_GRAPH_H

#include "shim/module.h"

/* Makes a kernel node's parameters look like the original kernel's. `view` holds any `extra` list.
 */
void graph_hide_param(CUgraphNodeParams *params, struct node_view *view);

/* The node's kernel and nonce. NULL unless it is a kernel node that has the private parameter. */
const struct kernel *graph_read_nonce(CUgraphNode node, uint32_t *nonce);

#endif
