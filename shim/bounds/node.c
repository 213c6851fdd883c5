#include "shim/bounds/node.h"

#include <string.h>

#include "common/crypto.h"
#include "shim/arguments.h"
#include "shim/driver.h"
#include "shim/handles.h"
#include "shim/memory/objects.h"

enum {
    POINTER_SLACK_BYTES = 4096, /* an allocation this near a freed pointer may be its object */
};

/* A node's private parameter while it is being changed. */
struct draft {
    struct graph_node *node;
    const struct seat *seat;
    const struct roster_kernel *layout;
    struct given given;
    uint8_t *old;
    _Alignas(PRIVATE_PARAM_ALIGNMENT) uint8_t new[ARGUMENTS_MAX_PRIVATE_BYTES];
};

/* NULL unless the kernel takes bounds, and is still loaded. */
static const struct seat *find_seat(const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    const struct handle_info *info = registry_find(params->func);
    struct kernel *kernel = NULL;
    CUcontext context;

    if (!info && params->ctx)
        info = registry_find(params->kern);
    if (!info)
        info = handles_identify(params->func ? params->func : (CUfunction)params->kern);
    if (!info || info->kind != HANDLE_FUNCTION || !handles_any_kernel(info) ||
        arguments_find_kernel(info, &(struct destination){.context = params->ctx}, &context,
                              &kernel) != CUDA_SUCCESS)
        return NULL;
    return kernel ? plan_find_seat(kernel, context) : NULL;
}

static bool pack(const struct plan *plan, const CUDA_KERNEL_NODE_PARAMS_v2 *params,
                 struct buffer *packed)
{
    const struct roster_kernel *layout = plan->kernel->layout;
    void *buffer;
    size_t size;

    if (params->kernelParams) {
        for (uint32_t i = 0; i < layout->param_count; i++)
            memcpy(packed->data + plan->parameters[i].offset, params->kernelParams[i],
                   plan->parameters[i].size);
        memcpy(packed->data + layout->private_offset, params->kernelParams[layout->param_count],
               layout->bounds.private_bytes);
        return true;
    }
    if (!params->extra || !arguments_read_extra(params->extra, &buffer, &size) ||
        size < packed->size)
        return false;
    memcpy(packed->data, buffer, packed->size);
    return true;
}

void node_clear(struct graph_node *node)
{
    if (node->packed.data)
        crypto_wipe(node->packed.data, node->packed.size);
    buffer_free(&node->packed);
    *node = (struct graph_node){.handle = node->handle,
                                .inner_count = node->inner_count,
                                .is_device_updatable = node->is_device_updatable};
}

bool node_read(struct graph_node *node, const CUDA_KERNEL_NODE_PARAMS_v2 *params,
               struct error *error)
{
    const struct seat *seat = find_seat(params);

    node_clear(node);
    if (!seat)
        return true;

    const struct roster_kernel *layout = seat->plan->kernel->layout;

    if (!buffer_append(&node->packed, NULL, layout->private_offset + layout->bounds.private_bytes,
                       error))
        return false;
    if (!pack(seat->plan, params, &node->packed))
        return error_set(error, REASON_DRIVER_FAILED,
                         "the driver does not show the arguments of a node of %.300s",
                         layout->name);
    node->params = *params;
    node->params.kernelParams = node->params.extra = NULL;
    node->params.ctx = seat->station->context;
    node->plan_id = seat->plan->id;
    node->station = seat->station;
    return true;
}

/* False if there is nothing to keep up. */
static bool begin(struct draft *draft, struct graph_node *node)
{
    draft->node = node;
    draft->seat = node->station && node->handle ? find_seat(&node->params) : NULL;
    if (!draft->seat || draft->seat->plan->id != node->plan_id)
        return false;
    draft->layout = draft->seat->plan->kernel->layout;
    draft->given =
        (struct given){.packed = node->packed.data, .shared_bytes = node->params.sharedMemBytes};
    draft->old = node->packed.data + draft->layout->private_offset;
    memcpy(draft->new, draft->old, draft->layout->bounds.private_bytes);
    return true;
}

static CUresult set_params(const struct draft *draft, CUgraphExec exec)
{
    CUDA_KERNEL_NODE_PARAMS_v2 params = draft->node->params;
    uint32_t count = draft->layout->param_count;

    params.kernelParams = calloc(count + 1, sizeof(void *));
    if (!params.kernelParams)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (uint32_t i = 0; i < count; i++)
        params.kernelParams[i] = draft->node->packed.data + draft->seat->plan->parameters[i].offset;
    params.kernelParams[count] = (void *)draft->new;

    CUresult result = driver.cuGraphExecKernelNodeSetParams_v2(exec, draft->node->handle, &params);

    free((void *)params.kernelParams);
    return result;
}

static bool differs(const struct draft *draft)
{
    const size_t limits = BOUNDS_HEAD_OFFSET + sizeof(struct bounds_head);

    return limits_head(draft->old)->table != limits_head((uint8_t *)draft->new)->table ||
           memcmp(draft->old + limits, draft->new + limits,
                  draft->layout->bounds.private_bytes - limits) != 0;
}

static bool commit(struct draft *draft, CUgraphExec exec, struct error *error)
{
    CUresult result = CUDA_SUCCESS;

    if (differs(draft) && (result = set_params(draft, exec)) == CUDA_SUCCESS)
        memcpy(draft->old, draft->new, draft->layout->bounds.private_bytes);
    crypto_wipe(draft->new, sizeof(struct private_param));
    return result == CUDA_SUCCESS ||
           error_set(error, REASON_DRIVER_FAILED,
                     "giving new bounds to a node of %.300s gave CUDA error %d",
                     draft->layout->name, result);
}

/* A freed piece is the graph's to use for as long as its block lives. */
static bool is_gone(struct bounds_range range, const struct ranges *usable)
{
    uint64_t pointer = limits_freed_pointer(range);

    return range.end == BOUNDS_EMPTY.end &&
           !ranges_touch(usable, (struct bounds_range){pointer, pointer + 1});
}

/* Lent memory is the graph's to use as it was laid out at the capture, whatever lies there now. */
static bool refresh_object(struct draft *draft, const struct bounds_limit *limit,
                           const struct ranges *usable, struct ranges *watched, struct error *error)
{
    struct resolution now =
        limits_resolve(draft->seat, &draft->given, &draft->seat->plan->origins[limit->origin]);
    struct bounds_range object = now.range;
    struct bounds_range old;

    if (now.is_lent) {
        memcpy(&old, draft->old + limit->place, sizeof(old));
        object = limits_narrow(old, -(int64_t)limit->low, -(int64_t)limit->high);
        if (limits_admit_nothing(object) || !ranges_cover(usable, object))
            object = is_gone(now.range, usable) ? now.range : BOUNDS_UNKNOWN;
    }

    struct bounds_range range = limits_narrow(object, limit->low, limit->high);
    uint64_t pointer = limits_freed_pointer(object);

    memcpy(draft->new + limit->place, &range, sizeof(range));
    if (object.end == BOUNDS_UNKNOWN.end) {
        draft->node->needs_table = true;
        return true;
    }
    if (object.end == BOUNDS_EMPTY.end)
        object =
            (struct bounds_range){pointer - POINTER_SLACK_BYTES, pointer + POINTER_SLACK_BYTES};
    return ranges_add(watched, object, error);
}

static bool refresh_tensor(struct draft *draft, const struct plan_limit *limit,
                           const struct ranges *usable, struct ranges *watched, struct error *error)
{
    uint8_t *first_misfit = draft->new + limit->limit.place;
    struct tensor_map map;

    if (!limits_read_tensor_map(&draft->given, limit, &map))
        return true;

    struct bounds_range tensor = {map.address, 0};

    if (__builtin_add_overflow(map.address, map.span_bytes, &tensor.end))
        tensor.end = UINT64_MAX;
    if (load_u32(first_misfit) == 0 && objects_find(map.address).is_lent &&
        ranges_cover(usable, tensor))
        store_u32(first_misfit, load_u32(draft->old + limit->limit.place));
    if (load_u32(first_misfit) == 0) {
        tensor.end = tensor.start + 1;
        draft->node->needs_table |= ranges_touch(usable, tensor);
    }
    return limit->limit.low == TENSOR_UNCHECKED || ranges_add(watched, tensor, error);
}

bool node_refresh(struct graph_node *node, CUgraphExec exec, const struct ranges *usable,
                  struct ranges *watched, struct error *error)
{
    struct draft draft;
    bool ok = true;

    node->needs_table = false;
    node->is_fresh = true;
    if (!begin(&draft, node))
        return true;
    (void)limits_fill(draft.seat, &draft.given, draft.new);
    node->needs_table = draft.layout->bounds.needs_table;
    for (size_t i = 0; ok && i < draft.layout->bounds.limit_count; i++) {
        const struct plan_limit *limit = &draft.seat->plan->limits[i];

        if (limit->limit.kind == LIMIT_OBJECT)
            ok = refresh_object(&draft, &limit->limit, usable, watched, error);
        else if (limit->limit.kind == LIMIT_TENSOR)
            ok = refresh_tensor(&draft, limit, usable, watched, error);
    }
    if (node->needs_table)
        limits_head(draft.new)->table = limits_head(draft.old)->table;
    return ok && commit(&draft, exec, error);
}

bool node_set_table(struct graph_node *node, CUgraphExec exec, uint64_t table, struct error *error)
{
    struct draft draft;

    if (!begin(&draft, node))
        return true;
    limits_head(draft.new)->table = table;
    return commit(&draft, exec, error);
}

bool node_retire(struct graph_node *node, CUgraphExec exec, struct error *error)
{
    struct draft draft;
    bool ok = true;

    if (begin(&draft, node)) {
        limits_head(draft.new)->table = station_standing_table(node->station);
        for (size_t i = 0; i < draft.layout->bounds.limit_count; i++)
            if (draft.layout->bounds.limits[i].kind == LIMIT_OBJECT)
                memcpy(draft.new + draft.layout->bounds.limits[i].place, &BOUNDS_UNKNOWN,
                       sizeof(struct bounds_range));
        ok = commit(&draft, exec, error);
    }
    node_clear(node);
    return ok;
}
