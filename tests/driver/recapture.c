/* Capturing a stream into a graph, and doing so again as CUDA 13.3's header describes it. */
#include "tests/driver/graph.h"

#include <string.h>

static struct {
    CUgraph graph; /* NULL unless one is under way */
    bool is_first; /* launches add nodes, where otherwise they replace the first */
    CUgraphRecaptureCallback callback;
    void *data;
} recapture;

CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void *data)
{
    ENTER();
    (void)stream, (void)mode;
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    recapture.graph = graph;
    recapture.is_first = false;
    recapture.callback = callback;
    recapture.data = data;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *parents,
                                     const CUgraphEdgeData *edges, size_t count,
                                     CUstreamCaptureMode mode)
{
    CUresult result = cuStreamBeginRecaptureToGraph(stream, mode, graph, NULL, NULL);

    recapture.is_first = true;
    return parents || edges || count ? CUDA_ERROR_NOT_SUPPORTED : result;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **parents, size_t *count)
{
    ENTER();
    (void)stream;
    *status = recapture.graph ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = recapture.graph;
    return id || parents || count ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER();
    (void)stream;
    *graph = recapture.graph;
    recapture.graph = NULL;
    return CUDA_SUCCESS;
}

bool is_recapturing(void)
{
    return recapture.graph;
}

static CUresult capture_launch(const struct packed_params *packed, void **pointers, void **extra)
{
    CUgraph graph = recapture.graph;
    CUgraphNode node;
    const CUDA_KERNEL_NODE_PARAMS_v2 params = {
        .func = function_in_context(packed->function, packed->context),
        .kernelParams = pointers,
        .extra = extra,
    };

    return cuGraphAddKernelNode_v2(&node, graph, graph->nodes + graph->count - (graph->count > 0),
                                   graph->count > 0, &params);
}

CUresult recapture_launch(const struct packed_params *packed, void **pointers, void **extra)
{
    if (recapture.is_first)
        return capture_launch(packed, pointers, extra);

    CUgraphNode node = recapture.graph->nodes[0];
    CUgraphNodeParams original;
    CUresult result = cuGraphNodeGetParams(node, &original);
    CUgraphNodeParams again = original;

    again.kernel.func = function_in_context(packed->function, packed->context);
    again.kernel.kernelParams = pointers;
    again.kernel.extra = extra;
    if (result == CUDA_SUCCESS && recapture.callback &&
        (again.kernel.func != original.kernel.func ||
         memcmp(node->packed.bytes, packed->bytes, packed->layout->size) != 0))
        result = recapture.callback(recapture.data, node, &original, &again, 0);
    return result == CUDA_SUCCESS ? cuGraphNodeSetParams(node, &again) : result;
}
