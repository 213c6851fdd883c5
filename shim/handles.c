#include "shim/handles.h"

#include <stdlib.h>

#include "shim/adopt/adopt.h"
#include "shim/driver.h"
#include "shim/process.h"
#include "shim/report.h"

static const struct handle_info *find_kind(const void *handle, enum handle_kind kind)
{
    const struct handle_info *info = registry_find(handle);

    if (!info)
        info = registry_find_settled(handle);
    return info && info->kind == kind ? info : NULL;
}

static CUresult bind_handle(const void *handle, const struct handle_info *info)
{
    struct error error;

    if (registry_bind(handle, info, &error))
        return CUDA_SUCCESS;
    return report_refusal(&(struct subject){.what = "a handle"}, &error);
}

/* A function of an unknown container stays unbound, and is judged if it is ever launched. */
static CUresult bind_function(const void *function, const void *container, const char *name)
{
    const struct handle_info *parent = find_kind(container, HANDLE_CONTAINER);

    if (!parent)
        return CUDA_SUCCESS;

    struct handle_info info = {
        .kind = HANDLE_FUNCTION, .module = parent->module, .context = parent->context};

    for (size_t i = 0; i < info.module->edition_count; i++)
        info.kernels[i] = edition_find_kernel(&info.module->editions[i], name);
    return bind_handle(function, &info);
}

/* Binds the form that a library or its kernel takes in the current context. */
static CUresult bind_instance(const void *instance, const void *general, enum handle_kind kind)
{
    const struct handle_info *parent = find_kind(general, kind);

    if (!parent)
        return CUDA_SUCCESS;

    struct handle_info info = *parent;

    info.context = driver_current_context();
    return bind_handle(instance, &info);
}

CUresult hook_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    module = adopt_resolve(module);

    CUresult result = driver.cuModuleGetFunction(function, module, name);

    return result == CUDA_SUCCESS ? bind_function(*function, module, name) : result;
}

CUresult hook_cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    CUresult result = driver.cuLibraryGetKernel(kernel, library, name);

    return result == CUDA_SUCCESS ? bind_function(*kernel, library, name) : result;
}

CUresult hook_cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    CUresult result = driver.cuLibraryGetModule(module, library);

    return result == CUDA_SUCCESS ? bind_instance(*module, library, HANDLE_CONTAINER) : result;
}

CUresult hook_cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    CUresult result = driver.cuKernelGetFunction(function, kernel);

    return result == CUDA_SUCCESS ? bind_instance(*function, kernel, HANDLE_FUNCTION) : result;
}

/* The array may be longer than the list, and what lies beyond the list is not a handle. */
CUresult hook_cuModuleEnumerateFunctions(CUfunction *functions, unsigned capacity, CUmodule module)
{
    module = adopt_resolve(module);

    unsigned count = 0;
    CUresult result = driver.cuModuleEnumerateFunctions(functions, capacity, module);

    if (result == CUDA_SUCCESS)
        result = driver.cuModuleGetFunctionCount(&count, module);
    for (unsigned i = 0; result == CUDA_SUCCESS && i < count && i < capacity; i++) {
        const char *name;

        result = driver.cuFuncGetName(&name, functions[i]);
        if (result == CUDA_SUCCESS)
            result = bind_function(functions[i], module, name);
    }
    return result;
}

CUresult hook_cuLibraryEnumerateKernels(CUkernel *kernels, unsigned capacity, CUlibrary library)
{
    unsigned count = 0;
    CUresult result = driver.cuLibraryEnumerateKernels(kernels, capacity, library);

    if (result == CUDA_SUCCESS)
        result = driver.cuLibraryGetKernelCount(&count, library);
    for (unsigned i = 0; result == CUDA_SUCCESS && i < count && i < capacity; i++) {
        const char *name;

        result = driver.cuKernelGetName(&name, kernels[i]);
        if (result == CUDA_SUCCESS)
            result = bind_function(kernels[i], library, name);
    }
    return result;
}

/* No call leads from a function to its library, so ask each library for a function of that name. */
static void search_libraries(CUfunction function, const char *name)
{
    CUlibrary *libraries;
    size_t count;
    struct error ignored;

    if (!registry_list_libraries(&libraries, &count, &ignored))
        return;
    for (size_t i = 0; i < count; i++) {
        CUkernel kernel;
        CUfunction instance;

        if (hook_cuLibraryGetKernel(&kernel, libraries[i], name) == CUDA_SUCCESS &&
            hook_cuKernelGetFunction(&instance, kernel) == CUDA_SUCCESS && instance == function)
            break;
    }
    free(libraries);
}

/* NULL if the driver knows the handle neither as a CUfunction nor as a CUkernel. */
static const char *ask_name(CUfunction function)
{
    const char *name = NULL;

    if (driver.cuFuncGetName(&name, function) == CUDA_SUCCESS ||
        driver.cuKernelGetName(&name, (CUkernel)function) == CUDA_SUCCESS)
        return name;
    return NULL;
}

/* A function can also reach the program from a graph node, or through a private table. */
static void trace_to_owner(CUfunction function)
{
    const char *name = ask_name(function);
    CUmodule module;
    CUlibrary library;

    if (!name)
        return;
    if (driver.cuFuncGetModule(&module, function) != CUDA_SUCCESS) {
        if (driver.cuKernelGetLibrary(&library, (CUkernel)function) == CUDA_SUCCESS)
            (void)bind_function(function, library, name);
    } else if (find_kind(module, HANDLE_CONTAINER)) {
        (void)bind_function(function, module, name);
    } else {
        search_libraries(function, name);
    }
}

const struct handle_info *handles_identify(CUfunction function)
{
    const struct handle_info *info = registry_find(function);

    if (!info && function) {
        if (!registry_find_settled(function))
            trace_to_owner(function);
        info = registry_find_settled(function);
    }
    return info && info->kind == HANDLE_FUNCTION ? info : NULL;
}

CUresult handles_admit(CUfunction function, const struct handle_info **info)
{
    *info = handles_identify(function);
    if (*info || !function) /* NULL runs nothing, and gets the driver's own error */
        return CUDA_SUCCESS;

    /* One line for each function, however often the program tries. */
    if (find_kind(function, HANDLE_FOREIGN)) {
        if (!process_enforces())
            return CUDA_SUCCESS;
        report_count(TALLY_REFUSALS);
        return CUDA_ERROR_NOT_PERMITTED;
    }

    const struct handle_info foreign = {.kind = HANDLE_FOREIGN,
                                        .context = driver_current_context()};
    const char *name = ask_name(function);
    struct error error;

    if (name && !registry_bind(function, &foreign, &error))
        return report_refusal(&(struct subject){.what = "a launch"}, &error);
    error_format(&error, REASON_UNKNOWN_FUNCTION,
                 "%.300s is from no module that WarpGuard admitted", name ? name : "the function");
    return report_verdict(&(struct subject){.what = "a launch"}, &error);
}

struct kernel *handles_any_kernel(const struct handle_info *info)
{
    for (size_t i = 0; info && i < info->module->edition_count; i++)
        if (info->kernels[i])
            return info->kernels[i];
    return NULL;
}

/* Moves a query for the private parameter past the end, where the driver gives its own error. */
static size_t visible_index(CUfunction function, size_t index)
{
    const struct kernel *kernel = handles_any_kernel(handles_identify(function));

    return kernel && index == kernel->layout->param_count ? index + 1 : index;
}

CUresult hook_cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    return driver.cuFuncGetParamInfo(function, visible_index(function, index), offset, size);
}

CUresult hook_cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    return driver.cuKernelGetParamInfo(kernel, visible_index((CUfunction)kernel, index), offset,
                                       size);
}

/* The kernel may have the private parameter on one GPU model only, so the count is not lowered by
 * one. */
static CUresult hide_from_count(CUresult result, CUfunction function, size_t *count)
{
    const struct kernel *kernel =
        result == CUDA_SUCCESS ? handles_any_kernel(handles_identify(function)) : NULL;

    if (kernel)
        *count = kernel->layout->param_count;
    return result;
}

CUresult hook_cuFuncGetParamCount(CUfunction function, size_t *count)
{
    return hide_from_count(driver.cuFuncGetParamCount(function, count), function, count);
}

CUresult hook_cuKernelGetParamCount(CUkernel kernel, size_t *count)
{
    return hide_from_count(driver.cuKernelGetParamCount(kernel, count), (CUfunction)kernel, count);
}
