/* The calls on graphs that matter only to bounds. Those that set a kernel node are in graph.c. */
#include "shim/bounds/calls.h"
#include "shim/bounds/replay.h"

/* clang-format off */
#define CALLS(X) \
    X(cuGraphInstantiate, cuGraphInstantiate_v2) \
    X(cuGraphInstantiate_v2, cuGraphInstantiate_v2) \
    X(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags) \
    X(cuGraphInstantiateWithParams, cuGraphInstantiateWithParams) \
    X(cuGraphInstantiateWithParams_ptsz, cuGraphInstantiateWithParams) \
    X(cuGraphExecUpdate, cuGraphExecUpdate) \
    X(cuGraphExecUpdate_v2, cuGraphExecUpdate_v2) \
    X(cuGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams) \
    X(cuGraphExecNodeSetParams, cuGraphExecNodeSetParams) \
    X(cuGraphNodeSetParams, cuGraphNodeSetParams) \
    X(cuGraphNodeSetParams_v2, cuGraphNodeSetParams) \
    X(cuGraphAddNode, cuGraphAddNode) \
    X(cuGraphAddNode_v2, cuGraphAddNode_v2) \
    X(cuGraphAddNode_v3, cuGraphAddNode_v2) \
    X(cuGraphLaunch, cuGraphLaunch) \
    X(cuGraphLaunch_ptsz, cuGraphLaunch) \
    X(cuGraphUpload, cuGraphUpload) \
    X(cuGraphUpload_ptsz, cuGraphUpload) \
    X(cuGraphDestroy, cuGraphDestroy) \
    X(cuGraphDestroyNode, cuGraphDestroyNode) \
    X(cuGraphExecDestroy, cuGraphExecDestroy)
/* clang-format on */

WATCHES(CALLS, bounds_graph_watches);

static CUresult instantiated(CUresult result, CUgraphExec *exec, CUgraph graph,
                             unsigned long long flags)
{
    if (result != CUDA_SUCCESS)
        return result;
    result = replay_add(*exec, graph, flags);
    if (result != CUDA_SUCCESS) {
        (void)next_cuGraphExecDestroy(*exec);
        *exec = NULL;
    }
    return result;
}

#define DEFINE_INSTANTIATE(name)                                                                   \
    static CUresult watch_##name(CUgraphExec *exec, CUgraph graph, CUgraphNode *culprit,           \
                                 char *log, size_t log_bytes)                                      \
    {                                                                                              \
        return instantiated(next_##name(exec, graph, culprit, log, log_bytes), exec, graph, 0);    \
    }

DEFINE_INSTANTIATE(cuGraphInstantiate)
DEFINE_INSTANTIATE(cuGraphInstantiate_v2)

static CUresult watch_cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph,
                                                  unsigned long long flags)
{
    return instantiated(next_cuGraphInstantiateWithFlags(exec, graph, flags), exec, graph, flags);
}

#define DEFINE_INSTANTIATE_WITH_PARAMS(name)                                                       \
    static CUresult watch_##name(CUgraphExec *exec, CUgraph graph,                                 \
                                 CUDA_GRAPH_INSTANTIATE_PARAMS *params)                            \
    {                                                                                              \
        return instantiated(next_##name(exec, graph, params), exec, graph,                         \
                            params ? params->flags : 0);                                           \
    }

DEFINE_INSTANTIATE_WITH_PARAMS(cuGraphInstantiateWithParams)
DEFINE_INSTANTIATE_WITH_PARAMS(cuGraphInstantiateWithParams_ptsz)

static CUresult updated(CUresult result, CUgraphExec exec, CUgraphNode node, CUgraph source)
{
    return result == CUDA_SUCCESS ? replay_set_graph(exec, node, source) : result;
}

/* Any update may fail like this, and the program then instantiates the graph anew. */
static CUresult watch_cuGraphExecUpdate(CUgraphExec exec, CUgraph source, CUgraphNode *culprit,
                                        CUgraphExecUpdateResult *outcome)
{
    if (!replay_allows_update(exec)) {
        if (culprit)
            *culprit = NULL;
        if (outcome)
            *outcome = CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED;
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    }
    return updated(next_cuGraphExecUpdate(exec, source, culprit, outcome), exec, NULL, source);
}

static CUresult watch_cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph source,
                                           CUgraphExecUpdateResultInfo *outcome)
{
    if (!replay_allows_update(exec)) {
        if (outcome)
            *outcome =
                (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED};
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    }
    return updated(next_cuGraphExecUpdate_v2(exec, source, outcome), exec, NULL, source);
}

static CUresult watch_cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                                         CUgraph source)
{
    return updated(next_cuGraphExecChildGraphNodeSetParams(exec, node, source), exec, node, source);
}

static bool is_child(const CUgraphNodeParams *params)
{
    return params && params->type == CU_GRAPH_NODE_TYPE_GRAPH;
}

static CUresult watch_cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                               CUgraphNodeParams *params)
{
    CUresult result = next_cuGraphExecNodeSetParams(exec, node, params);

    return is_child(params) ? updated(result, exec, node, params->graph.graph) : result;
}

#define DEFINE_SET_NODE(name)                                                                      \
    static CUresult watch_##name(CUgraphNode node, CUgraphNodeParams *params)                      \
    {                                                                                              \
        CUresult result = is_child(params) ? replay_lose_node(node, true) : CUDA_SUCCESS;          \
                                                                                                   \
        return result == CUDA_SUCCESS ? next_##name(node, params) : result;                        \
    }

DEFINE_SET_NODE(cuGraphNodeSetParams)
DEFINE_SET_NODE(cuGraphNodeSetParams_v2)

static CUresult added(CUresult result, const CUgraphNode *node, const CUgraphNodeParams *params)
{
    struct error error;

    if (result != CUDA_SUCCESS || params->type != CU_GRAPH_NODE_TYPE_CONDITIONAL ||
        walk_note_conditional(*node, &params->conditional, &error))
        return result;
    return report_refusal(&(struct subject){.what = "a graph"}, &error);
}

static CUresult watch_cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *parents,
                                     size_t parent_count, CUgraphNodeParams *params)
{
    return added(next_cuGraphAddNode(node, graph, parents, parent_count, params), node, params);
}

#define DEFINE_ADD_NODE(name)                                                                      \
    static CUresult watch_##name(CUgraphNode *node, CUgraph graph, const CUgraphNode *parents,     \
                                 const CUgraphEdgeData *edges, size_t parent_count,                \
                                 CUgraphNodeParams *params)                                        \
    {                                                                                              \
        return added(next_##name(node, graph, parents, edges, parent_count, params), node,         \
                     params);                                                                      \
    }

DEFINE_ADD_NODE(cuGraphAddNode_v2)
DEFINE_ADD_NODE(cuGraphAddNode_v3)

#define DEFINE_RUN(name, null_stream)                                                              \
    static CUresult watch_##name(CUgraphExec exec, CUstream stream)                                \
    {                                                                                              \
        return replay_run(next_##name, exec, stream, stream ? stream : (null_stream));             \
    }

DEFINE_RUN(cuGraphLaunch, CU_STREAM_LEGACY)
DEFINE_RUN(cuGraphLaunch_ptsz, CU_STREAM_PER_THREAD)
DEFINE_RUN(cuGraphUpload, CU_STREAM_LEGACY)
DEFINE_RUN(cuGraphUpload_ptsz, CU_STREAM_PER_THREAD)

static CUresult watch_cuGraphDestroy(CUgraph graph)
{
    return replay_adopts(graph) ? CUDA_SUCCESS : next_cuGraphDestroy(graph);
}

static CUresult watch_cuGraphDestroyNode(CUgraphNode node)
{
    CUresult result = replay_lose_node(node, false);

    return result == CUDA_SUCCESS ? next_cuGraphDestroyNode(node) : result;
}

static CUresult watch_cuGraphExecDestroy(CUgraphExec exec)
{
    replay_remove(exec);
    return next_cuGraphExecDestroy(exec);
}
