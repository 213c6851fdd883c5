/* Executable graphs. Their nodes run in the order in which they were added. */
#include "tests/driver/graph.h"

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    (void)flags;
    *exec = (CUgraphExec)copy_graph(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    return exec ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* NOLINTBEGIN(misc-no-recursion) */
static CUresult run_graph(CUgraph graph)
{
    CUresult result = CUDA_SUCCESS;

    for (size_t i = 0; result == CUDA_SUCCESS && i < graph->count; i++) {
        if (graph->nodes[i]->type == CU_GRAPH_NODE_TYPE_KERNEL)
            result = run_kernel("cuGraphLaunch", &graph->nodes[i]->packed);
        else if (graph->nodes[i]->inner)
            result = run_graph(graph->nodes[i]->inner);
    }
    return result;
}

static CUgraphNode find_copy(CUgraph graph, CUgraphNode original)
{
    for (size_t i = 0; i < graph->count; i++) {
        CUgraphNode node = graph->nodes[i];

        if (node->original == original)
            return original->is_destroyed ? NULL : node;
        if (node->inner && (node = find_copy(node->inner, original)))
            return node;
    }
    return NULL;
}

static void update_graph(CUgraph to, CUgraph from);

static void update_node(CUgraphNode to, CUgraphNode from)
{
    if (to->type == CU_GRAPH_NODE_TYPE_KERNEL)
        to->packed = from->packed;
    if (to->inner)
        update_graph(to->inner, from->inner);
    for (size_t i = 0; i < to->parent_count; i++)
        update_node(to->graph->nodes[to->parents[i]], from->graph->nodes[from->parents[i]]);
}

/* It pairs the sinks in their order, and then their dependencies, as cuda.h has it. */
static void update_graph(CUgraph to, CUgraph from)
{
    for (size_t i = 0, j = 0; i < to->count; i++) {
        if (!is_sink(to->nodes[i]))
            continue;
        while (!is_sink(from->nodes[j]))
            j++;
        update_node(to->nodes[i], from->nodes[j++]);
    }
}
/* NOLINTEND(misc-no-recursion) */

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    ENTER();
    (void)stream;
    return run_graph((CUgraph)exec);
}

/* The graphs must have the same shape. */
CUresult cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *outcome)
{
    (void)outcome;
    update_graph((CUgraph)exec, graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph graph)
{
    update_graph(find_copy((CUgraph)exec, node)->inner, graph);
    return CUDA_SUCCESS;
}

#define DEFINE_UPDATE(update, set, params_type)                                                    \
    CUresult update(CUgraphExec exec, CUgraphNode node, const params_type *params)                 \
    {                                                                                              \
        ENTER();                                                                                   \
        trace("{\"call\":\"%s\",\"sets_node\":1}", __func__);                                      \
        return exec ? set(find_copy((CUgraph)exec, node), params) : CUDA_ERROR_INVALID_VALUE;      \
    }

DEFINE_UPDATE(cuGraphExecKernelNodeSetParams, cuGraphKernelNodeSetParams,
              CUDA_KERNEL_NODE_PARAMS_v1)
DEFINE_UPDATE(cuGraphExecKernelNodeSetParams_v2, cuGraphKernelNodeSetParams_v2,
              CUDA_KERNEL_NODE_PARAMS_v2)

CUresult cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params)
{
    bool is_kernel = params && params->type == CU_GRAPH_NODE_TYPE_KERNEL;

    return exec ? cuGraphNodeSetParams(is_kernel ? find_copy((CUgraph)exec, node) : NULL, params)
                : CUDA_ERROR_INVALID_VALUE;
}
