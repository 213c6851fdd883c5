#include "shim/bounds/walk.h"

#include <search.h>
#include <string.h>

#include "shim/driver.h"
#include "shim/process.h"

/* An entry stays until another conditional node gets the same handle. */
struct conditional {
    CUgraphNode node;
    const CUgraph *bodies; /* the driver's, which last as long as the node */
    unsigned count;
};

static void *conditionals; /* under the process lock */

/* One graph's nodes. */
struct order {
    CUgraphNode *queue;
    size_t queued_count;
    CUgraphNode *sorted;
    bool *is_queued; /* for each of those */
    size_t count;
    CUgraphNode *parents; /* room for any node's */
    CUgraphEdgeData *edges;
};

static int compare_handles(const void *left, const void *right)
{
    return COMPARE((uintptr_t) * (const CUgraphNode *)left,
                   (uintptr_t) * (const CUgraphNode *)right);
}

bool walk_note_conditional(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *params,
                           struct error *error)
{
    struct conditional *added = array_new(1, sizeof(*added), error);

    if (!added)
        return false;
    *added = (struct conditional){node, params->phGraph_out, params->size};
    process_lock();

    struct conditional **kept = tsearch(added, &conditionals, compare_handles);
    bool is_taken = kept && *kept == added;

    if (kept)
        **kept = *added;
    process_unlock();
    if (!is_taken)
        free(added);
    return kept || error_no_memory(error);
}

static struct conditional find_conditional(CUgraphNode node)
{
    process_lock();

    struct conditional *const *kept = tfind(&node, &conditionals, compare_handles);
    struct conditional found = kept ? **kept : (struct conditional){0};

    process_unlock();
    return found;
}

static bool succeeds(CUresult result, struct error *error)
{
    return result == CUDA_SUCCESS ||
           error_set(error, REASON_DRIVER_FAILED, "reading a graph gave CUDA error %d", result);
}

static void enqueue(struct order *order, CUgraphNode node)
{
    const CUgraphNode *found =
        bsearch(&node, order->sorted, order->count, sizeof(CUgraphNode), compare_handles);

    if (found && !order->is_queued[found - order->sorted]) {
        order->is_queued[found - order->sorted] = true;
        order->queue[order->queued_count++] = node;
    }
}

/* The nodes that nothing depends on come first, and then each node's dependencies in their order.
 */
static bool put_in_order(CUgraph graph, struct order *order, struct error *error)
{
    if (!succeeds(driver.cuGraphGetNodes(graph, order->parents, &order->count), error))
        return false;
    memcpy((void *)order->sorted, (void *)order->parents, order->count * sizeof(CUgraphNode));
    qsort((void *)order->sorted, order->count, sizeof(CUgraphNode), compare_handles);
    for (size_t i = 0; i < order->count; i++) {
        size_t count = 0;

        if (!succeeds(driver.cuGraphNodeGetDependentNodes_v2(order->parents[i], NULL, NULL, &count),
                      error))
            return false;
        if (count == 0)
            enqueue(order, order->parents[i]);
    }
    for (size_t i = 0; i < order->queued_count; i++) {
        CUgraphNode node = order->queue[i];
        size_t count = 0;

        if (!succeeds(driver.cuGraphNodeGetDependencies_v2(node, NULL, NULL, &count), error))
            return false;
        count = count < order->count ? count : order->count;
        if (count && !succeeds(driver.cuGraphNodeGetDependencies_v2(node, order->parents,
                                                                    order->edges, &count),
                               error))
            return false;
        for (size_t j = 0; j < count; j++)
            enqueue(order, order->parents[j]);
    }
    return true;
}

static bool read_kernel(struct graph_node *node, struct error *error)
{
    CUDA_KERNEL_NODE_PARAMS_v2 params = {0};
    CUkernelNodeAttrValue value = {0};

    node->is_device_updatable = driver.cuGraphKernelNodeGetAttribute(
                                    node->handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
                                    &value) == CUDA_SUCCESS &&
                                value.deviceUpdatableKernelNode.deviceUpdatable;
    return succeeds(driver.cuGraphKernelNodeGetParams_v2(node->handle, &params), error) &&
           node_read(node, &params, error);
}

static bool note_allocation(CUgraphNode node, struct node_list *list, struct error *error)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {0};

    return succeeds(driver.cuGraphMemAllocNodeGetParams(node, &params), error) &&
           ranges_add(&list->allocations,
                      (struct bounds_range){params.dptr, params.dptr + params.bytesize}, error);
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the program has nested its graphs */
static bool walk_node(CUgraphNode node, struct node_list *list, struct error *error);

bool walk_graph(CUgraph graph, struct node_list *list, struct error *error)
{
    struct order order = {0};

    if (!succeeds(driver.cuGraphGetNodes(graph, NULL, &order.count), error))
        return false;
    if (order.count == 0)
        return true;

    bool ok = (order.queue = array_new(order.count, sizeof(CUgraphNode), error)) &&
              (order.sorted = array_new(order.count, sizeof(CUgraphNode), error)) &&
              (order.parents = array_new(order.count, sizeof(CUgraphNode), error)) &&
              (order.edges = array_new(order.count, sizeof(*order.edges), error)) &&
              (order.is_queued = array_new(order.count, sizeof(bool), error)) &&
              put_in_order(graph, &order, error);

    for (size_t i = 0; ok && i < order.queued_count; i++)
        ok = walk_node(order.queue[i], list, error);
    free((void *)order.queue);
    free((void *)order.sorted);
    free((void *)order.parents);
    free(order.edges);
    free(order.is_queued);
    return ok;
}

static bool walk_inside(CUgraphNode node, CUgraphNodeType type, struct node_list *list,
                        struct error *error)
{
    CUgraph child;

    if (type == CU_GRAPH_NODE_TYPE_GRAPH)
        return succeeds(driver.cuGraphChildGraphNodeGetGraph(node, &child), error) &&
               walk_graph(child, list, error);

    struct conditional conditional = find_conditional(node);
    bool ok = conditional.node || error_set(error, REASON_UNKNOWN_VARIANT,
                                            "it has a conditional node that no known call added");

    for (unsigned i = 0; ok && i < conditional.count; i++)
        ok = walk_graph(conditional.bodies[i], list, error);
    return ok;
}

static bool walk_node(CUgraphNode node, struct node_list *list, struct error *error)
{
    CUgraphNodeType type;
    size_t index = list->count;

    if (!succeeds(driver.cuGraphNodeGetType(node, &type), error))
        return false;
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        return note_allocation(node, list, error);
    if (type != CU_GRAPH_NODE_TYPE_KERNEL && type != CU_GRAPH_NODE_TYPE_GRAPH &&
        type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return true;
    if (!ARRAY_PUSH(list->nodes, list->count, error))
        return false;
    list->nodes[index].handle = node;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        return read_kernel(&list->nodes[index], error);

    bool ok = walk_inside(node, type, list, error);

    list->nodes[index].inner_count = list->count - index - 1;
    return ok;
}
/* NOLINTEND(misc-no-recursion) */

void node_list_free(struct node_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        node_clear(&list->nodes[i]);
    free(list->nodes);
    ranges_free(&list->allocations);
    *list = (struct node_list){0};
}
