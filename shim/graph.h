/* What graph.c offers beside its hooks. */
#ifndef WARPGUARD_SHIM_GRAPH_H
#define WARPGUARD_SHIM_GRAPH_H

#include "shim/module.h"

/* Makes a kernel node's parameters look like the original kernel's. `view` holds any `extra` list.
 */
void graph_hide_param(CUgraphNodeParams *params, struct node_view *view);

/* What sets one launch's private parameter apart from another's with the same arguments. */
struct node_marks {
    uint32_t nonce;
    uint64_t launch; /* if the kernel takes bounds */
};

/* Gives the node's kernel. NULL unless it is a kernel node that has the private parameter. */
const struct kernel *graph_read_marks(CUgraphNode node, struct node_marks *marks);
void graph_write_marks(const struct kernel *kernel, const struct node_marks *marks,
                       uint8_t *private_param);

#endif
