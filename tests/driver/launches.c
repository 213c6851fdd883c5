/* A launch packs the arguments as the cubin lays them out, and traces them. */
#include "tests/driver/standin.h"

#include <string.h>

#include "abi/private_param.h"

static struct violation_record planned_violation;

void standin_violate(uint32_t site, uint32_t block, uint32_t thread, uint64_t target)
{
    planned_violation =
        (struct violation_record){target, block, (site + 1) << VIOLATION_THREAD_BITS | thread};
}

static CUresult unpack_extra(void **extra, struct packed_params *packed)
{
    const void *buffer = NULL;
    size_t size = 0;

    for (; extra[0]; extra += 2) {
        if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            buffer = extra[1];
        else
            size = *(size_t *)extra[1];
    }
    if (!buffer || size != packed->layout->size)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(packed->bytes, buffer, size);
    return CUDA_SUCCESS;
}

CUresult pack_params(CUfunction function, CUcontext context, void **pointers, void **extra,
                     struct packed_params *packed)
{
    if (!function_is_live(function))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!context || (function->module->context && function->module->context != context))
        return CUDA_ERROR_INVALID_CONTEXT;

    const struct layout *layout = function_layout(function, context->device);

    if (!layout)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    packed->function = function;
    packed->context = context;
    packed->layout = layout;
    if (layout->count > 0 && !pointers == !extra)
        return CUDA_ERROR_INVALID_VALUE;
    if (layout->count > 0 && extra)
        return unpack_extra(extra, packed);
    memset(packed->bytes, 0, layout->size);
    for (unsigned i = 0; i < layout->count; i++)
        memcpy(packed->bytes + layout->offsets[i], pointers[i], layout->sizes[i]);
    return CUDA_SUCCESS;
}

static void fail_check(const struct packed_params *packed)
{
    struct private_param param;

    memcpy(&param, packed->bytes + packed->layout->offsets[packed->layout->count - 1],
           sizeof(param));

    struct violation_record *record = (void *)(uintptr_t)param.record;

    if (!is_mapped(param.record)) {
        packed->context->sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
        return;
    }
    if (__atomic_load_n(&record->site_thread, __ATOMIC_ACQUIRE) == 0) {
        record->target = planned_violation.target;
        record->block = planned_violation.block;
        __atomic_store_n(&record->site_thread, planned_violation.site_thread, __ATOMIC_RELEASE);
    }
    if (param.mode != PRIVATE_MODE_CONTINUE)
        packed->context->sticky_error = CUDA_ERROR_LAUNCH_FAILED;
}

CUresult run_kernel(const char *call, const struct packed_params *packed)
{
    static char hex[2 * sizeof(packed->bytes) + 1];
    const struct layout *layout = packed->layout;

    if (packed->context->sticky_error != CUDA_SUCCESS)
        return packed->context->sticky_error;
    if (is_tracing()) {
        bytes_to_hex(packed->bytes, layout->size, hex);
        trace("{\"call\":\"%s\",\"kernel\":\"%s\",\"cubin\":\"%s\",\"params\":\"%s\"}", call,
              packed->function->name, layout->cubin_digest, hex);
    }
    if (planned_violation.site_thread && layout->count > 0 &&
        (layout->sizes[layout->count - 1] == private_param_bytes(0) ||
         layout->sizes[layout->count - 1] == private_param_bytes(1))) {
        fail_check(packed);
        planned_violation.site_thread = 0;
    }
    return CUDA_SUCCESS;
}

static CUresult launch(const char *call, CUfunction function, CUstream stream, void **pointers,
                       void **extra)
{
    struct packed_params packed;

    ENTER();

    CUresult result = pack_params(function, stream_context(stream), pointers, extra, &packed);

    if (result != CUDA_SUCCESS)
        return result;
    return is_recapturing() ? recapture_launch(&packed, pointers, extra)
                            : run_kernel(call, &packed);
}

#define SHAPE_PARAMS                                                                               \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,         \
        unsigned block_z, unsigned shared_bytes
#define SHAPE_IS_VALID                                                                             \
    (grid_x && grid_y && grid_z && block_x && block_y && block_z && shared_bytes < 1 << 20)

#define DEFINE_LAUNCHES(suffix)                                                                    \
    CUresult cuLaunchKernel##suffix(CUfunction function, SHAPE_PARAMS, CUstream stream,            \
                                    void **pointers, void **extra)                                 \
    {                                                                                              \
        return SHAPE_IS_VALID ? launch(__func__, function, stream, pointers, extra)                \
                              : CUDA_ERROR_INVALID_VALUE;                                          \
    }                                                                                              \
    CUresult cuLaunchCooperativeKernel##suffix(CUfunction function, SHAPE_PARAMS, CUstream stream, \
                                               void **pointers)                                    \
    {                                                                                              \
        return SHAPE_IS_VALID ? launch(__func__, function, stream, pointers, NULL)                 \
                              : CUDA_ERROR_INVALID_VALUE;                                          \
    }                                                                                              \
    CUresult cuLaunchKernelEx##suffix(const CUlaunchConfig *config, CUfunction function,           \
                                      void **pointers, void **extra)                               \
    {                                                                                              \
        return config ? launch(__func__, function, config->hStream, pointers, extra)               \
                      : CUDA_ERROR_INVALID_VALUE;                                                  \
    }

DEFINE_LAUNCHES()
DEFINE_LAUNCHES(_ptsz)

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned count,
                                              unsigned flags)
{
    CUresult result = launches && count > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;

    (void)flags;
    for (unsigned i = 0; result == CUDA_SUCCESS && i < count; i++)
        result = launch(__func__, launches[i].function, launches[i].hStream,
                        launches[i].kernelParams, NULL);
    return result;
}

CUresult cuFuncSetBlockShape(CUfunction function, int x, int y, int z)
{
    ENTER();
    return function_is_live(function) && x && y && z ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuFuncSetSharedSize(CUfunction function, unsigned shared_bytes)
{
    ENTER();
    return function_is_live(function) && shared_bytes < 1 << 20 ? CUDA_SUCCESS
                                                                : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuParamSetSize(CUfunction function, unsigned size)
{
    ENTER();
    if (!function_is_live(function) || size > sizeof(function->legacy_params))
        return CUDA_ERROR_INVALID_VALUE;
    function->legacy_size = size;
    return CUDA_SUCCESS;
}

CUresult cuParamSetv(CUfunction function, int offset, void *data, unsigned size)
{
    ENTER();
    if (!function_is_live(function) || (size_t)offset + size > sizeof(function->legacy_params))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(function->legacy_params + offset, data, size);
    return CUDA_SUCCESS;
}

CUresult cuParamSeti(CUfunction function, int offset, unsigned value)
{
    return cuParamSetv(function, offset, &value, sizeof(value));
}

static CUresult launch_legacy(const char *call, CUfunction function, CUstream stream)
{
    ENTER();
    if (!function_is_live(function))
        return CUDA_ERROR_INVALID_HANDLE;

    size_t size = function->legacy_size;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, function->legacy_params,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};

    return launch(call, function, stream, NULL, extra);
}

CUresult cuLaunch(CUfunction function)
{
    return launch_legacy(__func__, function, NULL);
}

CUresult cuLaunchGrid(CUfunction function, int width, int height)
{
    return width && height ? launch_legacy(__func__, function, NULL) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream)
{
    return width && height ? launch_legacy(__func__, function, stream) : CUDA_ERROR_INVALID_VALUE;
}
