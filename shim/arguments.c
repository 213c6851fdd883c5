#include "shim/arguments.h"

#include <stdatomic.h>
#include <string.h>

#include "shim/driver.h"
#include "shim/handles.h"
#include "shim/memory/guard.h"
#include "shim/process.h"
#include "shim/recapture.h"
#include "shim/records.h"
#include "shim/report.h"
#include "shim/sharing/sharing.h"

enum {
    NONCE_BATCH = 1024,
};

/* Threads draw nonces in batches, so that launches share no cache line. */
static uint32_t next_nonce(void)
{
    static atomic_uint_least32_t next_batch;
    static _Thread_local uint32_t nonce;

    if (nonce % NONCE_BATCH == 0)
        nonce = atomic_fetch_add_explicit(&next_batch, NONCE_BATCH, memory_order_relaxed);
    /* Checks XOR it with a block index, which would turn one count into its neighbours. */
    return nonce++ * UINT32_C(0x9e3779b9);
}

/* A CUfunction has its own context. A CUkernel runs in that of its node or stream. */
static inline CUresult find_context(const struct handle_info *info, struct destination destination,
                                    CUcontext *context)
{
    *context = info->context ? info->context : destination.context;
    if (*context)
        return CUDA_SUCCESS;

    CUresult result = destination.stream ? driver.cuStreamGetCtx(destination.stream, context)
                                         : driver.cuCtxGetCurrent(context);

    return result == CUDA_SUCCESS && !*context ? CUDA_ERROR_INVALID_CONTEXT : result;
}

/* The same kernel can have a private parameter on one GPU model and none on another. */
static CUresult find_kernel(const struct handle_info *info, CUcontext context,
                            struct kernel **kernel)
{
    const struct module *module = info->module;
    unsigned sm = module->editions[0].gpu_sm;
    CUresult result = module->edition_count > 1 ? driver_context_sm(context, &sm) : CUDA_SUCCESS;

    for (size_t i = 0; result == CUDA_SUCCESS && i < module->edition_count; i++) {
        if (module->editions[i].gpu_sm == sm) {
            *kernel = info->kernels[i];
            return CUDA_SUCCESS;
        }
    }
    return result == CUDA_SUCCESS ? CUDA_ERROR_NO_BINARY_FOR_GPU : result;
}

static bool takes_exports(const struct kernel *kernel)
{
    return kernel->layout->identity && kernel->edition->roster.export_count;
}

/* False if it lacks the export table. */
static bool fill_tail(struct private_tail *tail, const struct kernel *kernel, CUcontext context)
{
    *tail = (struct private_tail){.identity = kernel->layout->identity};
    return !takes_exports(kernel) || (tail->exports = sharing_find_table(context));
}

static inline bool fill_param(struct arguments *arguments, const struct kernel *kernel,
                              CUcontext context, uint64_t record)
{
    arguments->kernel = kernel;
    arguments->packed_size = 0;
    arguments->param = kernel->edition->param;
    arguments->param.record = record;
    arguments->param.nonce = next_nonce();
    return __builtin_expect(!kernel->layout->identity, true) ||
           fill_tail(&arguments->tail, kernel, context);
}

CUresult arguments_begin(struct arguments *arguments, CUfunction function,
                         struct destination destination)
{
    const struct handle_info *info;
    struct kernel *kernel = NULL;
    CUcontext context;
    uint64_t record = 0;
    struct error error;
    CUresult result = handles_admit(function, &info);

    arguments->kernel = NULL;
    if (result != CUDA_SUCCESS || !handles_any_kernel(info))
        return result;
    result = find_context(info, destination, &context);
    if (result == CUDA_SUCCESS)
        result = find_kernel(info, context, &kernel);
    if (!kernel)
        return result;
    if (!records_get(kernel, context, &record, &error) ||
        (takes_exports(kernel) && !sharing_open_table(context, &error)))
        result = report_verdict(&(struct subject){.what = "a launch"}, &error);
    if (result == CUDA_SUCCESS)
        (void)fill_param(arguments, kernel, context, record);
    return result;
}

/* A short way to the same end, for a kernel of one GPU model that has run in this context. */
static bool begin_again(struct arguments *arguments, const struct handle_info *info,
                        struct destination destination)
{
    CUcontext context;

    if (!info || !info->kernels[0] || info->module->edition_count > 1 ||
        find_context(info, destination, &context) != CUDA_SUCCESS)
        return false;

    uint64_t record = records_find(info->kernels[0], context);

    if (!record)
        return false;
    if (fill_param(arguments, info->kernels[0], context, record))
        return true;
    arguments_wipe(arguments);
    return false;
}

bool arguments_read_extra(void *const *extra, void **buffer, size_t *size)
{
    *buffer = NULL;
    *size = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            *buffer = extra[1];
        else if ((uintptr_t)extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
            *size = extra[1] ? *(const size_t *)extra[1] : 0;
        else
            return false;
    }
    return true;
}

void arguments_write_extra(void *extra[5], void *buffer, size_t *size)
{
    extra[0] = CU_LAUNCH_PARAM_BUFFER_POINTER;
    extra[1] = buffer;
    extra[2] = CU_LAUNCH_PARAM_BUFFER_SIZE;
    extra[3] = size;
    extra[4] = CU_LAUNCH_PARAM_END;
}

static void extend_pointers(struct arguments *arguments)
{
    size_t count = arguments->kernel->layout->param_count;

    for (size_t i = 0; i < count; i++)
        arguments->storage.pointers[i] = arguments->pointers[i];
    arguments->storage.pointers[count] = arguments_private(arguments);
    arguments->pointers = arguments->storage.pointers;
    arguments->extra = NULL;
}

/* Not inline, so that other launches do not pay for its frame. */
__attribute__((noinline)) static CUresult extend_packed(struct arguments *arguments)
{
    const struct roster_kernel *layout = arguments->kernel->layout;
    uint32_t private_bytes = private_param_bytes(layout->identity);
    uint8_t *packed = arguments->storage.packed;
    struct error error;
    void *buffer;
    size_t size;

    if (!arguments_read_extra(arguments->extra, &buffer, &size)) {
        error_format(&error, REASON_UNKNOWN_VARIANT, "its `extra` list has an unknown key");
        return report_refusal(&(struct subject){.what = "a launch"}, &error);
    }
    if (!buffer || size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    /* Whatever size the program claims, its bytes never reach the private parameter. */
    if (size > layout->param_bytes)
        size = layout->param_bytes;
    memcpy(packed, buffer, size);
    memset(packed + size, 0, layout->private_offset - size);
    memcpy(packed + layout->private_offset, arguments_private(arguments), private_bytes);
    arguments->packed_size = layout->private_offset + private_bytes;
    arguments_write_extra(arguments->extra_storage, packed, &arguments->packed_size);
    arguments->extra = arguments->extra_storage;
    return CUDA_SUCCESS;
}

CUresult arguments_add_param(struct arguments *arguments, CUfunction function,
                             const struct handle_info *info, struct destination destination)
{
    if (__builtin_expect(process.config.guard, false)) {
        CUresult result = guard_check_launch(function, arguments->pointers, arguments->extra);

        if (result != CUDA_SUCCESS)
            return result;
    }
    if (!begin_again(arguments, info, destination)) {
        CUresult result = arguments_begin(arguments, function, destination);

        if (!arguments->kernel)
            return result;
    }
    if (__builtin_expect(recaptures != NULL, false))
        recapture_reuse_nonce(destination.stream, arguments->kernel, &arguments->param.nonce);
    if (arguments->kernel->layout->param_count == 0 || (arguments->pointers && !arguments->extra)) {
        extend_pointers(arguments);
        return CUDA_SUCCESS;
    }
    return arguments->extra && !arguments->pointers ? extend_packed(arguments)
                                                    : CUDA_ERROR_INVALID_VALUE;
}
