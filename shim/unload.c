/* The calls that end handles. What is forgotten here is refused if it is launched again. */
#include "shim/unload.h"

#include <pthread.h>

#include "shim/driver.h"
#include "shim/memory/guard.h"
#include "shim/registry.h"
#include "shim/sharing/sharing.h"

/* Held across driver calls, where a profiler's callback can come back in. */
static pthread_mutex_t ending = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* Comes before a call that may end a context, and gives the registry's mark. */
static uint64_t begin_ending(void)
{
    if (guard_keeps_books())
        (void)pthread_mutex_lock(&ending);
    return registry_mark();
}

static CUresult finish_ending(CUresult result)
{
    if (guard_keeps_books())
        (void)pthread_mutex_unlock(&ending);
    return result;
}

void unload_await_contexts(void)
{
    (void)begin_ending();
    (void)finish_ending(CUDA_SUCCESS);
}

void unload_forget_parent(void)
{
    ending = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static CUresult unload_module(CUmodule module)
{
    uint64_t mark = registry_mark();
    struct module *exporter = sharing_begin_unload(module);
    CUresult result = driver.cuModuleUnload(module);

    sharing_end_unload(exporter, result);
    if (result == CUDA_SUCCESS)
        registry_end_module(module, mark);
    return result;
}

/* What we know of a module that we did not load ends first, since its handle may be reused at once.
 */
CUresult hook_cuModuleUnload(CUmodule module)
{
    const struct handle_info *info = registry_find(module);
    CUresult result = CUDA_SUCCESS;

    if (info && info->kind == HANDLE_ADOPTED)
        result = unload_module(info->module->handle);
    else if (info && info->kind == HANDLE_FOREIGN)
        registry_end_foreign(module);
    return result == CUDA_SUCCESS ? unload_module(module) : result;
}

CUresult hook_cuLibraryUnload(CUlibrary library)
{
    uint64_t mark = registry_mark();
    struct module *exporter = sharing_begin_unload(library);
    CUresult result = driver.cuLibraryUnload(library);

    sharing_end_unload(exporter, result);
    if (result == CUDA_SUCCESS)
        registry_end_module(library, mark);
    return result;
}

static CUresult destroy_context(__typeof__(cuCtxDestroy) *destroy, CUcontext context)
{
    uint64_t mark = begin_ending();
    CUresult result = destroy(context);

    if (result == CUDA_SUCCESS && context)
        registry_end_context(context, mark);
    return finish_ending(result);
}

CUresult hook_cuCtxDestroy(CUcontext context)
{
    return destroy_context(driver.cuCtxDestroy, context);
}

CUresult hook_cuCtxDestroy_v2(CUcontext context)
{
    return destroy_context(driver.cuCtxDestroy_v2, context);
}

/* The context must be current, and stays so unless this was its last user. */
CUresult hook_cuCtxDetach(CUcontext context)
{
    uint64_t mark = begin_ending();
    CUresult result = driver.cuCtxDetach(context);

    if (result == CUDA_SUCCESS && context && driver_current_context() != context)
        registry_end_context(context, mark);
    return finish_ending(result);
}

static bool primary_is_active(CUdevice device)
{
    unsigned flags;
    int is_active = 0;

    return driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active) == CUDA_SUCCESS &&
           is_active;
}

/* NULL unless it is active: retaining it would then create it. */
static CUcontext find_primary(CUdevice device)
{
    CUcontext context = NULL;

    if (!primary_is_active(device) ||
        driver.cuDevicePrimaryCtxRetain(&context, device) != CUDA_SUCCESS)
        return NULL;
    (void)driver.cuDevicePrimaryCtxRelease_v2(device);
    return context;
}

/* A release ends the context only if it was the last. */
static CUresult end_primary(__typeof__(cuDevicePrimaryCtxReset) *end, CUdevice device,
                            bool always_ends)
{
    uint64_t mark = begin_ending();
    CUcontext context = find_primary(device);
    CUresult result = end(device);

    if (result == CUDA_SUCCESS && context && (always_ends || !primary_is_active(device)))
        registry_end_context(context, mark);
    return finish_ending(result);
}

CUresult hook_cuDevicePrimaryCtxRelease(CUdevice device)
{
    return end_primary(driver.cuDevicePrimaryCtxRelease, device, false);
}

CUresult hook_cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    return end_primary(driver.cuDevicePrimaryCtxRelease_v2, device, false);
}

CUresult hook_cuDevicePrimaryCtxReset(CUdevice device)
{
    return end_primary(driver.cuDevicePrimaryCtxReset, device, true);
}

CUresult hook_cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    return end_primary(driver.cuDevicePrimaryCtxReset_v2, device, true);
}

/* A green context holds a reference to the primary one, which may be the last. */
CUresult hook_cuGreenCtxDestroy(CUgreenCtx green)
{
    uint64_t mark = begin_ending();
    CUcontext context = NULL;
    CUcontext primary = NULL;
    CUdevice device = 0;

    if (green && driver.cuCtxFromGreenCtx(&context, green) == CUDA_SUCCESS &&
        driver_context_device(context, &device) == CUDA_SUCCESS)
        primary = find_primary(device);

    CUresult result = driver.cuGreenCtxDestroy(green);

    if (result == CUDA_SUCCESS && context)
        registry_end_context(context, mark);
    if (result == CUDA_SUCCESS && primary && !primary_is_active(device))
        registry_end_context(primary, mark);
    return finish_ending(result);
}
