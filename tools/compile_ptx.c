#include "tools/compile_ptx.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#include "abi/real_driver.h"

#define JIT_CALLS(X)                                                                               \
    X(cuInit)                                                                                      \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuCtxSetCurrent)                                                                             \
    X(cuLinkCreate_v2)                                                                             \
    X(cuLinkAddData_v2)                                                                            \
    X(cuLinkComplete)                                                                              \
    X(cuLinkDestroy)

struct jit {
#define DECLARE(name) __typeof__(name) *(name);
    JIT_CALLS(DECLARE)
#undef DECLARE
};

struct link_options {
    CUjit_option names[PTX_OPTION_COUNT];
    void *values[PTX_OPTION_COUNT];
    unsigned count;
    char error_log[400];
};

static bool find_call(void *driver, const char *name, void *call, struct error *error)
{
    void *address = dlsym(driver, name);

    memcpy(call, &address, sizeof(address));
    return address || error_set(error, REASON_NO_DRIVER, "the driver has no %s", name);
}

static bool open_jit(const char *driver_path, struct jit *jit, struct error *error)
{
    void *driver = real_driver_open(driver_path, error);

#define FIND(name) &&find_call(driver, #name, &jit->name, error)
    return driver JIT_CALLS(FIND);
#undef FIND
}

static bool has_arch(const struct jit *jit, CUdevice device, uint32_t sm)
{
    int major = 0;
    int minor = 0;

    (void)jit->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    (void)jit->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return (uint32_t)(major * 10 + minor) == sm;
}

/* The context is kept until exit: making one takes far longer than most compilations. */
static bool enter_context(const struct jit *jit, uint32_t sm, struct error *error)
{
    CUdevice device;
    CUcontext context;

    if (jit->cuInit(0) == CUDA_SUCCESS)
        for (int i = 0; jit->cuDeviceGet(&device, i) == CUDA_SUCCESS; i++)
            if (has_arch(jit, device, sm) &&
                jit->cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS &&
                jit->cuCtxSetCurrent(context) == CUDA_SUCCESS)
                return true;
    return error_set(error, REASON_NO_DRIVER, "no sm_%u GPU is available", sm);
}

static void add_option(struct link_options *options, CUjit_option name, uintptr_t value)
{
    options->names[options->count] = name;
    memcpy(&options->values[options->count++], &value, sizeof(value));
}

static bool link_text(const struct jit *jit, struct link_options *options, struct buffer *text,
                      struct buffer *cubin, struct error *error)
{
    CUlinkState state = NULL;
    void *linked = NULL;
    size_t size = 0;
    CUresult result = jit->cuLinkCreate_v2(options->count, options->names, options->values, &state);

    if (result != CUDA_SUCCESS)
        return error_set(error, REASON_BAD_PTX, "the JIT options gave CUDA error %d", result);
    result = jit->cuLinkAddData_v2(state, CU_JIT_INPUT_PTX, text->data, text->size, "module.ptx", 0,
                                   NULL, NULL);
    if (result == CUDA_SUCCESS)
        result = jit->cuLinkComplete(state, &linked, &size);

    bool ok = result == CUDA_SUCCESS
                  ? buffer_append(cubin, linked, size, error)
                  : error_set(error, REASON_BAD_PTX, "the PTX gave CUDA error %d: %.*s", result,
                              (int)strcspn(options->error_log, "\n"), options->error_log);

    (void)jit->cuLinkDestroy(state);
    return ok;
}

bool compile_ptx(const char *driver_path, const struct ptx_job *job, struct buffer *cubin,
                 struct error *error)
{
    struct jit jit;
    struct link_options options = {0};
    struct buffer text = {0};

    if (!open_jit(driver_path, &jit, error) || !enter_context(&jit, job->gpu_sm, error))
        return error_context(error, "cannot compile PTX");
    add_option(&options, CU_JIT_ERROR_LOG_BUFFER, (uintptr_t)options.error_log);
    add_option(&options, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, sizeof(options.error_log) - 1);
    for (uint32_t i = 0; i < PTX_OPTION_COUNT; i++)
        if (job->options.is_set[i] && ptx_option_shapes_code(i))
            add_option(&options, (CUjit_option)i, job->options.values[i]);

    bool ok = buffer_append(&text, job->text.data, job->text.size, error) &&
              buffer_append(&text, NULL, 1, error) &&
              link_text(&jit, &options, &text, cubin, error);

    buffer_free(&text);
    return ok;
}
