/* Graphs of one kernel node. The node, its graph and the executable graph are one object. */
#include "tests/driver/standin.h"

#include <stdlib.h>
#include <string.h>

struct CUgraph_st {
    CUDA_KERNEL_NODE_PARAMS_v2 params; /* points into the members below */
    struct packed_params packed;
    void *pointers[MAX_PARAMS];
    void *extra[5];
    size_t size;
};

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    (void)flags;
    *graph = calloc(1, sizeof(**graph));
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    (void)flags;
    *exec = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    ENTER();
    (void)stream;
    return run_kernel(__func__, &((CUgraph)exec)->packed);
}

CUresult cuGraphDebugDotPrint(CUgraph graph, const char *path, unsigned flags)
{
    trace("{\"call\":\"%s\",\"flags\":%u}", __func__, flags);
    return graph && path ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    CUgraph graph = (CUgraph)node;
    struct packed_params packed;

    ENTER();
    if (!graph || !params)
        return CUDA_ERROR_INVALID_VALUE;

    if (function_is_live(params->func) && !params->func->module->context)
        return CUDA_ERROR_INVALID_HANDLE; /* a CUkernel belongs in `kern` */

    CUcontext context = !params->func && params->ctx ? params->ctx : stream_context(NULL);
    CUresult result = pack_params(params->func ? params->func : (CUfunction)params->kern, context,
                                  params->kernelParams, params->extra, &packed);

    if (result != CUDA_SUCCESS)
        return result;
    graph->packed = packed;
    graph->size = packed.layout->size;
    for (unsigned i = 0; i < packed.layout->count; i++)
        graph->pointers[i] = graph->packed.bytes + packed.layout->offsets[i];
    memcpy(graph->extra,
           (void *[]){CU_LAUNCH_PARAM_BUFFER_SIZE, &graph->size, CU_LAUNCH_PARAM_BUFFER_POINTER,
                      graph->packed.bytes, CU_LAUNCH_PARAM_END},
           sizeof(graph->extra));
    graph->params = *params;
    graph->params.func = function_in_context(packed.function, context);
    graph->params.kernelParams = params->kernelParams ? graph->pointers : NULL;
    graph->params.extra = params->extra ? graph->extra : NULL;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    CUDA_KERNEL_NODE_PARAMS_v2 longer = {0};

    if (params)
        memcpy(&longer, params, sizeof(*params));
    return cuGraphKernelNodeSetParams_v2(node, params ? &longer : NULL);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS_v2 kernel;

    if (!params)
        return CUDA_ERROR_INVALID_VALUE;
    if (params->type != CU_GRAPH_NODE_TYPE_KERNEL) {
        params->alloc.dptr = 1; /* an output, which the caller must get */
        return CUDA_SUCCESS;
    }
    memcpy(&kernel, &params->kernel, sizeof(kernel));
    return cuGraphKernelNodeSetParams_v2(node, &kernel);
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    if (!node || !params)
        return CUDA_ERROR_INVALID_VALUE;
    *params = ((CUgraph)node)->params;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    if (!node || !params)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(params, &((CUgraph)node)->params, sizeof(*params));
    return CUDA_SUCCESS;
}

/* Adding a node, and updating an executable graph, both come down to setting the one node. */
#define DEFINE_NODE_CALLS(add, update, set, params_type)                                           \
    CUresult add(CUgraphNode *node, CUgraph graph, const CUgraphNode *parents, size_t count,       \
                 params_type *params)                                                              \
    {                                                                                              \
        if (!node || parents || count)                                                             \
            return CUDA_ERROR_INVALID_VALUE;                                                       \
        *node = (CUgraphNode)graph;                                                                \
        return set(*node, params);                                                                 \
    }                                                                                              \
    CUresult update(CUgraphExec exec, CUgraphNode node, params_type *params)                       \
    {                                                                                              \
        return exec ? set(node, params) : CUDA_ERROR_INVALID_VALUE;                                \
    }

DEFINE_NODE_CALLS(cuGraphAddKernelNode, cuGraphExecKernelNodeSetParams, cuGraphKernelNodeSetParams,
                  const CUDA_KERNEL_NODE_PARAMS_v1)
DEFINE_NODE_CALLS(cuGraphAddKernelNode_v2, cuGraphExecKernelNodeSetParams_v2,
                  cuGraphKernelNodeSetParams_v2, const CUDA_KERNEL_NODE_PARAMS_v2)
DEFINE_NODE_CALLS(cuGraphAddNode, cuGraphExecNodeSetParams, cuGraphNodeSetParams, CUgraphNodeParams)

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *parents,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params)
{
    return edges ? CUDA_ERROR_INVALID_VALUE : cuGraphAddNode(node, graph, parents, count, params);
}

CUresult cuGraphAddNode_v3(CUgraphNode *node, CUgraph graph, const CUgraphNode *parents,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params)
{
    return cuGraphAddNode_v2(node, graph, parents, edges, count, params);
}

CUresult cuGraphNodeSetParams_v2(CUgraphNode node, CUgraphNodeParams *params)
{
    return cuGraphNodeSetParams(node, params);
}

CUresult cuGraphNodeGetParams(CUgraphNode node, CUgraphNodeParams *params)
{
    if (!node || !params)
        return CUDA_ERROR_INVALID_VALUE;
    *params = (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_KERNEL};
    memcpy(&params->kernel, &((CUgraph)node)->params, sizeof(params->kernel));
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    if (nodes)
        nodes[0] = (CUgraphNode)graph;
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    *type = ((CUgraph)node)->params.func ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_EMPTY;
    return CUDA_SUCCESS;
}

const struct packed_params *node_arguments(CUgraphNode node)
{
    return &((CUgraph)node)->packed;
}
