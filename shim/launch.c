/* The launch calls. */
#include <alloca.h>
#include <stdlib.h>

#include "shim/arguments.h"
#include "shim/driver.h"
#include "shim/records.h"
#include "shim/report.h"

static struct destination on_stream(CUstream stream, CUstream null_stream, unsigned shared_bytes)
{
    return (struct destination){stream, NULL, null_stream, shared_bytes};
}

/* The commonest launches do not pass through route_finish(), so this looks for violations too. */
__attribute__((always_inline)) static inline CUresult end_launch(struct arguments *arguments,
                                                                 CUresult result)
{
    if (__builtin_expect(result == CUDA_SUCCESS, true))
        report_launch(arguments->kernel);
    else
        records_check();
    arguments_wipe(arguments);
    return result;
}

/* Each call comes in two forms, which differ only in what the NULL stream means to the driver. */
#define DEFINE_LAUNCH(name, null_stream)                                                           \
    CUresult hook_##name(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,   \
                         unsigned block_x, unsigned block_y, unsigned block_z,                     \
                         unsigned shared_bytes, CUstream stream, void **pointers, void **extra)    \
    {                                                                                              \
        const struct handle_info *info = registry_find(function);                                  \
        struct arguments *arguments = alloca(arguments_size(info, extra));                         \
        CUresult result =                                                                          \
            arguments_extend_known(arguments, function, info,                                      \
                                   on_stream(stream, null_stream, shared_bytes), pointers, extra); \
                                                                                                   \
        if (result == CUDA_SUCCESS)                                                                \
            result = driver.name(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,      \
                                 shared_bytes, stream, arguments->pointers, arguments->extra);     \
        return end_launch(arguments, result);                                                      \
    }

DEFINE_LAUNCH(cuLaunchKernel, CU_STREAM_LEGACY)
DEFINE_LAUNCH(cuLaunchKernel_ptsz, CU_STREAM_PER_THREAD)

#define DEFINE_COOPERATIVE_LAUNCH(name, null_stream)                                               \
    CUresult hook_##name(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,   \
                         unsigned block_x, unsigned block_y, unsigned block_z,                     \
                         unsigned shared_bytes, CUstream stream, void **pointers)                  \
    {                                                                                              \
        struct arguments arguments;                                                                \
        CUresult result = arguments_extend(                                                        \
            &arguments, function, on_stream(stream, null_stream, shared_bytes), pointers, NULL);   \
                                                                                                   \
        if (result == CUDA_SUCCESS)                                                                \
            result = driver.name(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,      \
                                 shared_bytes, stream, arguments.pointers);                        \
        return end_launch(&arguments, result);                                                     \
    }

DEFINE_COOPERATIVE_LAUNCH(cuLaunchCooperativeKernel, CU_STREAM_LEGACY)
DEFINE_COOPERATIVE_LAUNCH(cuLaunchCooperativeKernel_ptsz, CU_STREAM_PER_THREAD)

static CUresult launch_with_config(__typeof__(cuLaunchKernelEx) *launch, CUstream null_stream,
                                   const CUlaunchConfig *config, CUfunction function,
                                   void **pointers, void **extra)
{
    if (!config) {
        records_check();
        return CUDA_ERROR_INVALID_VALUE;
    }

    const struct handle_info *info = registry_find(function);
    struct arguments *arguments = alloca(arguments_size(info, extra));
    CUresult result = arguments_extend_known(
        arguments, function, info, on_stream(config->hStream, null_stream, config->sharedMemBytes),
        pointers, extra);

    if (result == CUDA_SUCCESS)
        result = launch(config, function, arguments->pointers, arguments->extra);
    return end_launch(arguments, result);
}

CUresult hook_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **pointers,
                               void **extra)
{
    return launch_with_config(driver.cuLaunchKernelEx, CU_STREAM_LEGACY, config, function, pointers,
                              extra);
}

CUresult hook_cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction function,
                                    void **pointers, void **extra)
{
    return launch_with_config(driver.cuLaunchKernelEx_ptsz, CU_STREAM_PER_THREAD, config, function,
                              pointers, extra);
}

static CUresult launch_on_devices(const CUDA_LAUNCH_PARAMS *given, unsigned count, unsigned flags,
                                  CUDA_LAUNCH_PARAMS *extended, struct arguments *arguments)
{
    CUresult result = CUDA_SUCCESS;

    for (unsigned i = 0; result == CUDA_SUCCESS && i < count; i++) {
        result =
            arguments_extend(&arguments[i], given[i].function,
                             on_stream(given[i].hStream, CU_STREAM_LEGACY, given[i].sharedMemBytes),
                             given[i].kernelParams, NULL);
        extended[i] = given[i];
        extended[i].kernelParams = arguments[i].pointers;
    }
    if (result == CUDA_SUCCESS)
        result = driver.cuLaunchCooperativeKernelMultiDevice(extended, count, flags);
    for (unsigned i = 0; i < count; i++)
        (void)end_launch(&arguments[i], result);
    return result;
}

/* The one launch that allocates: the arguments for every device would not fit on the stack. */
CUresult hook_cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *launches, unsigned count,
                                                   unsigned flags)
{
    if (!launches || count == 0)
        return CUDA_ERROR_INVALID_VALUE;

    struct error error;
    CUDA_LAUNCH_PARAMS *extended = array_new(count, sizeof(*extended), &error);
    struct arguments *arguments = array_new(count, sizeof(*arguments), &error);
    CUresult result = extended && arguments
                          ? launch_on_devices(launches, count, flags, extended, arguments)
                          : report_refusal(&(struct subject){.what = "a launch"}, &error);

    free(extended);
    free(arguments);
    return result;
}

/*
 * Legacy launches use what cuParamSet*() stored in the function. The
 * private parameter is stored last, over anything that the program put in its place.
 */
static CUresult begin_legacy_launch(struct arguments *arguments, CUfunction function,
                                    CUstream stream)
{
    CUresult result = arguments_begin_legacy(arguments, function, stream);

    if (!arguments->kernel || result != CUDA_SUCCESS)
        return result;

    unsigned offset = arguments->layout->private_offset;
    unsigned size = arguments_private_bytes(arguments->layout);

    result = driver.cuParamSetSize(function, offset + size);
    if (result == CUDA_SUCCESS)
        result = driver.cuParamSetv(function, (int)offset, arguments_private(arguments), size);
    return result;
}

CUresult hook_cuLaunch(CUfunction function)
{
    struct arguments arguments;
    CUresult result = begin_legacy_launch(&arguments, function, NULL);

    if (result == CUDA_SUCCESS)
        result = driver.cuLaunch(function);
    return end_launch(&arguments, result);
}

CUresult hook_cuLaunchGrid(CUfunction function, int width, int height)
{
    struct arguments arguments;
    CUresult result = begin_legacy_launch(&arguments, function, NULL);

    if (result == CUDA_SUCCESS)
        result = driver.cuLaunchGrid(function, width, height);
    return end_launch(&arguments, result);
}

CUresult hook_cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream)
{
    struct arguments arguments;
    CUresult result = begin_legacy_launch(&arguments, function, stream);

    if (result == CUDA_SUCCESS)
        result = driver.cuLaunchGridAsync(function, width, height, stream);
    return end_launch(&arguments, result);
}
