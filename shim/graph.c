/*
 * Kernel nodes of graphs. The driver copies a node's arguments, so they are extended when they are
 * set, and every replay of the node has the same nonce.
 */
#include "shim/graph.h"

#include <stdlib.h>

#include "shim/arguments.h"
#include "shim/bounds/replay.h"
#include "shim/driver.h"
#include "shim/handles.h"
#include "shim/process.h"
#include "shim/report.h"

enum {
    NONCE_OFFSET = offsetof(struct private_param, nonce),
    LAUNCH_OFFSET = BOUNDS_HEAD_OFFSET + offsetof(struct bounds_head, launch),
};

/* The program's node parameters, in any of their forms, with the arguments extended. */
struct node {
    union {
        CUDA_KERNEL_NODE_PARAMS_v1 v1;
        CUDA_KERNEL_NODE_PARAMS_v2 v2;
        CUgraphNodeParams generic;
    };
    struct arguments arguments;
};

static CUresult extend(struct node *node, CUfunction function, CUcontext context,
                       unsigned shared_bytes, void ***pointers, void ***extra)
{
    const struct destination destination = {.context = context, .shared_bytes = shared_bytes};
    CUresult result = arguments_extend(&node->arguments, function, destination, *pointers, *extra);

    *pointers = node->arguments.pointers;
    *extra = node->arguments.extra;
    return result;
}

static CUresult reject_null(struct node *node)
{
    node->arguments.kernel = NULL;
    node->arguments.packed_size = 0;
    return CUDA_ERROR_INVALID_VALUE;
}

static CUresult begin_v1(struct node *node, const CUDA_KERNEL_NODE_PARAMS_v1 *given)
{
    if (!given)
        return reject_null(node);
    node->v2 = (CUDA_KERNEL_NODE_PARAMS_v2){0};
    node->v1 = *given;
    return extend(node, given->func, NULL, given->sharedMemBytes, &node->v1.kernelParams,
                  &node->v1.extra);
}

/* `kern` and `ctx` count only where `func` is NULL. */
static CUresult begin_v2(struct node *node, const CUDA_KERNEL_NODE_PARAMS_v2 *given)
{
    if (!given)
        return reject_null(node);
    node->v2 = *given;
    return extend(node, given->func ? given->func : (CUfunction)given->kern,
                  given->func ? NULL : given->ctx, given->sharedMemBytes, &node->v2.kernelParams,
                  &node->v2.extra);
}

static CUfunction function_of(const CUDA_KERNEL_NODE_PARAMS_v3 *kernel)
{
    return kernel->func ? kernel->func : (CUfunction)kernel->kern;
}

static CUresult begin_generic(struct node *node, const CUgraphNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS_v3 *kernel = &node->generic.kernel;

    node->generic = *given;
    return extend(node, function_of(kernel), kernel->func ? NULL : kernel->ctx,
                  kernel->sharedMemBytes, &kernel->kernelParams, &kernel->extra);
}

/* Other kinds of node have outputs in their parameters, and so must not be copied. */
static bool is_kernel_node(const CUgraphNodeParams *params)
{
    return params && params->type == CU_GRAPH_NODE_TYPE_KERNEL;
}

static CUresult end_node(struct node *node, CUresult result)
{
    arguments_wipe(&node->arguments);
    return result;
}

/* The second form extends the first, and the third is laid out as the second. */
static CUresult end_exec_node(struct node *node, CUresult result, CUgraphExec exec,
                              CUgraphNode target, const void *params)
{
    CUDA_KERNEL_NODE_PARAMS_v2 copy;

    if (result != CUDA_SUCCESS || process.config.bounds == BOUNDS_OFF)
        return end_node(node, result);
    memcpy(&copy, params, sizeof(copy));
    if (copy.func) {
        copy.kern = NULL;
        copy.ctx = NULL;
    }
    return end_node(node, replay_set_kernel(exec, target, &copy));
}

CUresult hook_cuGraphAddKernelNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *parents,
                                   size_t parent_count, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    struct node node;
    CUresult result = begin_v1(&node, params);

    if (result == CUDA_SUCCESS)
        result = driver.cuGraphAddKernelNode(added, graph, parents, parent_count, &node.v1);
    return end_node(&node, result);
}

CUresult hook_cuGraphAddKernelNode_v2(CUgraphNode *added, CUgraph graph, const CUgraphNode *parents,
                                      size_t parent_count, const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    struct node node;
    CUresult result = begin_v2(&node, params);

    if (result == CUDA_SUCCESS)
        result = driver.cuGraphAddKernelNode_v2(added, graph, parents, parent_count, &node.v2);
    return end_node(&node, result);
}

CUresult hook_cuGraphKernelNodeSetParams(CUgraphNode target,
                                         const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    struct node node;
    CUresult result = begin_v1(&node, params);

    if (result == CUDA_SUCCESS)
        result = driver.cuGraphKernelNodeSetParams(target, &node.v1);
    return end_node(&node, result);
}

CUresult hook_cuGraphKernelNodeSetParams_v2(CUgraphNode target,
                                            const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    struct node node;
    CUresult result = begin_v2(&node, params);

    if (result == CUDA_SUCCESS)
        result = driver.cuGraphKernelNodeSetParams_v2(target, &node.v2);
    return end_node(&node, result);
}

CUresult hook_cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode target,
                                             const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    struct node node;
    CUresult result = begin_v1(&node, params);

    if (result == CUDA_SUCCESS)
        result = driver.cuGraphExecKernelNodeSetParams(exec, target, &node.v1);
    return end_exec_node(&node, result, exec, target, &node.v2);
}

CUresult hook_cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode target,
                                                const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    struct node node;
    CUresult result = begin_v2(&node, params);

    if (result == CUDA_SUCCESS)
        result = driver.cuGraphExecKernelNodeSetParams_v2(exec, target, &node.v2);
    return end_exec_node(&node, result, exec, target, &node.v2);
}

CUresult hook_cuGraphAddNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *parents,
                             size_t parent_count, CUgraphNodeParams *params)
{
    if (!is_kernel_node(params))
        return driver.cuGraphAddNode(added, graph, parents, parent_count, params);

    struct node node;
    CUresult result = begin_generic(&node, params);

    if (result == CUDA_SUCCESS)
        result = driver.cuGraphAddNode(added, graph, parents, parent_count, &node.generic);
    return end_node(&node, result);
}

static CUresult add_node(__typeof__(cuGraphAddNode_v2) *add, CUgraphNode *added, CUgraph graph,
                         const CUgraphNode *parents, const CUgraphEdgeData *edges,
                         size_t parent_count, CUgraphNodeParams *params)
{
    if (!is_kernel_node(params))
        return add(added, graph, parents, edges, parent_count, params);

    struct node node;
    CUresult result = begin_generic(&node, params);

    if (result == CUDA_SUCCESS)
        result = add(added, graph, parents, edges, parent_count, &node.generic);
    return end_node(&node, result);
}

CUresult hook_cuGraphAddNode_v2(CUgraphNode *added, CUgraph graph, const CUgraphNode *parents,
                                const CUgraphEdgeData *edges, size_t parent_count,
                                CUgraphNodeParams *params)
{
    return add_node(driver.cuGraphAddNode_v2, added, graph, parents, edges, parent_count, params);
}

CUresult hook_cuGraphAddNode_v3(CUgraphNode *added, CUgraph graph, const CUgraphNode *parents,
                                const CUgraphEdgeData *edges, size_t parent_count,
                                CUgraphNodeParams *params)
{
    return add_node(driver.cuGraphAddNode_v3, added, graph, parents, edges, parent_count, params);
}

static CUresult set_node(__typeof__(cuGraphNodeSetParams) *set, CUgraphNode target,
                         CUgraphNodeParams *params)
{
    if (!is_kernel_node(params))
        return set(target, params);

    struct node node;
    CUresult result = begin_generic(&node, params);

    if (result == CUDA_SUCCESS)
        result = set(target, &node.generic);
    return end_node(&node, result);
}

CUresult hook_cuGraphNodeSetParams(CUgraphNode target, CUgraphNodeParams *params)
{
    return set_node(driver.cuGraphNodeSetParams, target, params);
}

CUresult hook_cuGraphNodeSetParams_v2(CUgraphNode target, CUgraphNodeParams *params)
{
    return set_node(driver.cuGraphNodeSetParams_v2, target, params);
}

CUresult hook_cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode target,
                                       CUgraphNodeParams *params)
{
    if (!is_kernel_node(params))
        return driver.cuGraphExecNodeSetParams(exec, target, params);

    struct node node;
    CUresult result = begin_generic(&node, params);

    if (result == CUDA_SUCCESS)
        result = driver.cuGraphExecNodeSetParams(exec, target, &node.generic);
    return end_exec_node(&node, result, exec, target, &node.generic.kernel);
}

/* The list must last as long as the node, whose end we do not see. It lasts until the unload. */
static void **show_buffer(struct kernel *kernel, CUgraphNode node, void *buffer)
{
    process_lock();

    struct node_view *view = kernel->node_views;

    while (view && view->node != node)
        view = view->next;
    if (!view && (view = malloc(sizeof(*view)))) {
        *view = (struct node_view){kernel->node_views, node, kernel->layout->param_bytes, {NULL}};
        kernel->node_views = view;
    }
    if (view && view->extra[1] != buffer)
        arguments_write_extra(view->extra, buffer, &view->size);
    process_unlock();
    return view ? view->extra : NULL;
}

/*
 * An array of pointers has no length, so the program reads only as many as it knows of. A packed
 * buffer has one, which must be the original's: for that, this gives the kernel and the buffer.
 */
static struct kernel *find_buffer_to_hide(CUfunction function, void ***pointers, void ***extra,
                                          void **buffer)
{
    struct kernel *kernel = handles_any_kernel(handles_identify(function));
    size_t size;

    if (kernel && kernel->layout->param_count == 0)
        *pointers = *extra = NULL;
    return kernel && *extra && arguments_read_extra(*extra, buffer, &size) ? kernel : NULL;
}

void graph_hide_param(CUgraphNodeParams *params, struct node_view *view)
{
    CUDA_KERNEL_NODE_PARAMS_v3 *node = &params->kernel;
    void *buffer;
    const struct kernel *kernel =
        is_kernel_node(params)
            ? find_buffer_to_hide(function_of(node), &node->kernelParams, &node->extra, &buffer)
            : NULL;

    if (kernel) {
        view->size = kernel->layout->param_bytes;
        arguments_write_extra(view->extra, buffer, &view->size);
        node->extra = view->extra;
    }
}

const struct kernel *graph_read_marks(CUgraphNode node, struct node_marks *marks)
{
    CUgraphNodeType type;
    CUDA_KERNEL_NODE_PARAMS_v2 params = {0};
    void *buffer = NULL;
    size_t size;

    if (driver.cuGraphNodeGetType(node, &type) != CUDA_SUCCESS ||
        type != CU_GRAPH_NODE_TYPE_KERNEL ||
        driver.cuGraphKernelNodeGetParams_v2(node, &params) != CUDA_SUCCESS)
        return NULL;

    const struct handle_info *info =
        handles_identify(params.func ? params.func : (CUfunction)params.kern);
    /* With several GPU models, we cannot tell whether this node's has the parameter. */
    const struct kernel *kernel =
        info && info->module->edition_count == 1 ? info->kernels[0] : NULL;
    const uint8_t *param = NULL;

    if (kernel && params.kernelParams)
        param = params.kernelParams[kernel->layout->param_count];
    else if (kernel && params.extra && arguments_read_extra(params.extra, &buffer, &size) && buffer)
        param = (const uint8_t *)buffer + kernel->layout->private_offset;
    if (!param)
        return NULL;
    marks->nonce = load_u32(param + NONCE_OFFSET);
    marks->launch = kernel->layout->bounds.private_bytes ? load_u64(param + LAUNCH_OFFSET) : 0;
    return kernel;
}

void graph_write_marks(const struct kernel *kernel, const struct node_marks *marks,
                       uint8_t *private_param)
{
    store_u32(private_param + NONCE_OFFSET, marks->nonce);
    if (kernel->layout->bounds.private_bytes)
        store_u64(private_param + LAUNCH_OFFSET, marks->launch);
}

static CUresult hide_private_param(CUgraphNode node, CUfunction function, void ***pointers,
                                   void ***extra)
{
    void *buffer;
    struct kernel *kernel = find_buffer_to_hide(function, pointers, extra, &buffer);
    struct error error;

    if (!kernel)
        return CUDA_SUCCESS;
    *extra = show_buffer(kernel, node, buffer);
    if (*extra)
        return CUDA_SUCCESS;
    (void)error_no_memory(&error);
    return report_refusal(&(struct subject){.what = "a node's parameters"}, &error);
}

CUresult hook_cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    CUresult result = driver.cuGraphKernelNodeGetParams(node, params);

    if (result != CUDA_SUCCESS)
        return result;
    return hide_private_param(node, params->func, &params->kernelParams, &params->extra);
}

CUresult hook_cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    CUresult result = driver.cuGraphKernelNodeGetParams_v2(node, params);

    if (result != CUDA_SUCCESS)
        return result;
    return hide_private_param(node, params->func ? params->func : (CUfunction)params->kern,
                              &params->kernelParams, &params->extra);
}

CUresult hook_cuGraphNodeGetParams(CUgraphNode node, CUgraphNodeParams *params)
{
    CUresult result = driver.cuGraphNodeGetParams(node, params);

    if (result != CUDA_SUCCESS || !is_kernel_node(params))
        return result;
    return hide_private_param(node, function_of(&params->kernel), &params->kernel.kernelParams,
                              &params->kernel.extra);
}

/* The key must not reach a file, so kernel parameters are left out of the drawing. */
CUresult hook_cuGraphDebugDotPrint(CUgraph graph, const char *path, unsigned flags)
{
    const unsigned every_detail = 2U * CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS - 1;

    if (flags & CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE)
        flags |= every_detail & ~(unsigned)CU_GRAPH_DEBUG_DOT_FLAGS_RUNTIME_TYPES;
    flags &=
        ~(unsigned)(CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE | CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS);
    return driver.cuGraphDebugDotPrint(graph, path, flags);
}
