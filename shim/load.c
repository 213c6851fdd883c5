/* The six load calls. Each ends in one of two driver calls, with bytes that admit() chose. */
#include "shim/load.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>

#include "common/file.h"
#include "image/fatbin.h"
#include "shim/admit.h"
#include "shim/driver.h"
#include "shim/process.h"
#include "shim/registry.h"
#include "shim/report.h"
#include "shim/sharing/sharing.h"

enum {
    MAX_LIBRARY_OPTIONS = 16,
};

struct library_options {
    unsigned count;
    CUlibraryOption *names;
    void **values;
};

/* Exactly one of the two outputs is set, unless the program passed NULL. */
struct load {
    CUmodule *module;
    CUlibrary *library;
    struct library_options library_options;
    struct request request;
};

static CUresult refuse(const struct request *request, const struct error *error)
{
    return report_refusal(&(struct subject){.what = "an image", .source = request->source}, error);
}

static CUresult add_gpu_model(struct request *request, CUdevice device)
{
    unsigned sm;
    struct error error;
    CUresult result = driver_device_sm(device, &sm);

    if (result != CUDA_SUCCESS)
        return result;
    for (size_t i = 0; i < request->gpu_count; i++)
        if (request->gpu_sms[i] == sm)
            return CUDA_SUCCESS;
    if (request->gpu_count == MAX_GPU_MODELS) {
        error_format(&error, REASON_LIMIT, "more than %d GPU models are visible", MAX_GPU_MODELS);
        return refuse(request, &error);
    }
    request->gpu_sms[request->gpu_count++] = sm;
    return CUDA_SUCCESS;
}

/* A module lives in the current context. A library serves every context, present and future. */
static CUresult list_gpu_models(struct load *load)
{
    CUdevice device;
    int count = 0;
    CUresult result =
        load->module ? driver.cuCtxGetDevice(&device) : driver.cuDeviceGetCount(&count);

    if (load->module && result == CUDA_SUCCESS)
        return add_gpu_model(&load->request, device);
    for (int i = 0; result == CUDA_SUCCESS && i < count; i++) {
        result = driver.cuDeviceGet(&device, i);
        if (result == CUDA_SUCCESS)
            result = add_gpu_model(&load->request, device);
    }
    return result;
}

/* The program's promise to preserve its image does not cover our bytes, so the driver must copy. */
static CUresult load_library(const struct load *load, const void *image)
{
    const struct jit_options *jit = &load->request.jit;
    const struct library_options *given = &load->library_options;
    CUlibraryOption names[MAX_LIBRARY_OPTIONS];
    void *values[MAX_LIBRARY_OPTIONS];
    unsigned count = 0;

    for (unsigned i = 0; i < given->count; i++) {
        bool is_promise = given->names[i] == CU_LIBRARY_BINARY_IS_PRESERVED;

        if (is_promise && load->request.is_file)
            return CUDA_ERROR_INVALID_VALUE;
        if (!is_promise || image == load->request.memory) {
            names[count] = given->names[i];
            values[count++] = given->values ? given->values[i] : NULL;
        }
    }
    return driver.cuLibraryLoadData(load->library, image, jit->names, jit->values, jit->count,
                                    count ? names : NULL, count ? values : NULL, count);
}

static CUresult load_module(const struct load *load, const void *image)
{
    const struct jit_options *jit = &load->request.jit;

    return driver.cuModuleLoadDataEx(load->module, image, jit->count, jit->names, jit->values);
}

static void count_load(const struct module *module, const char *source)
{
    bool is_patched = false;

    for (size_t i = 0; i < module->edition_count; i++) {
        report_load(&module->editions[i], source);
        is_patched = is_patched || module->editions[i].is_patched;
    }
    if (process.config.bounds != BOUNDS_OFF && module->has_unchecked_code)
        report_count(TALLY_UNBOUNDED_MODULES);
    if (module->edition_count > 0)
        report_count(TALLY_MODULES);
    if (is_patched)
        report_count(TALLY_PATCHED_MODULES);
}

/* On success the registry owns `module`. */
static CUresult hand_to_driver(const struct load *load, const void *image, struct module *module)
{
    struct error error;
    CUresult result = load->module ? load_module(load, image) : load_library(load, image);

    if (result != CUDA_SUCCESS)
        return result;
    module->handle = load->module ? (void *)*load->module : (void *)*load->library;
    module->context = load->module ? driver_current_context() : NULL;
    if (registry_add_module(module, &error)) {
        sharing_add_module(module);
        count_load(module, load->request.source);
        return CUDA_SUCCESS;
    }
    (void)(load->module ? driver.cuModuleUnload(*load->module)
                        : driver.cuLibraryUnload(*load->library));
    return refuse(&load->request, &error);
}

/*
 * The driver accepts a library that has no code for these GPUs, and fails only when it is used. The
 * runtime relies on that, so the driver gets to answer for itself, about a fatbin with no entries.
 */
static CUresult load_empty_library(const struct load *load, struct module *module)
{
    struct buffer empty = {0};
    struct error error;
    CUresult result = fatbin_write(NULL, 0, &empty, &error)
                          ? hand_to_driver(load, empty.data, module)
                          : refuse(&load->request, &error);

    buffer_free(&empty);
    return result;
}

static bool arguments_are_valid(const struct load *load)
{
    const struct jit_options *jit = &load->request.jit;
    const struct library_options *options = &load->library_options;

    return (load->module || load->library) && load->request.memory &&
           (jit->count == 0 || (jit->names && jit->values)) &&
           (options->count == 0 || options->names) && options->count <= MAX_LIBRARY_OPTIONS;
}

static CUresult run_load(struct load *load)
{
    struct buffer replacement = {0};
    struct error error;
    CUresult result = arguments_are_valid(load) ? list_gpu_models(load) : CUDA_ERROR_INVALID_VALUE;

    if (result != CUDA_SUCCESS)
        return result;

    struct module *module = array_new(1, sizeof(*module), &error);

    if (!module)
        return refuse(&load->request, &error);
    result = admit(&load->request, module, &replacement);
    if (result == CUDA_SUCCESS)
        result = hand_to_driver(load, replacement.data ? replacement.data : load->request.memory,
                                module);
    else if (result == CUDA_ERROR_NO_BINARY_FOR_GPU && load->library)
        result = load_empty_library(load, module);
    if (result != CUDA_SUCCESS) {
        module_clear(module);
        free(module);
    }
    buffer_free(&replacement);
    return result;
}

/* The file that is mapped there, or NULL. */
static const char *find_source(const void *memory, char path[PATH_MAX])
{
    struct dl_find_object holder;

    /* Unlike dladdr(), this waits for no lock and searches no symbol table. */
    if (_dl_find_object((void *)memory, &holder) != 0)
        return NULL;

    const char *name = holder.dlfo_link_map->l_name;

    return realpath(*name ? name : "/proc/self/exe", path);
}

bool load_accept_unmodified(CUmodule handle, const void *image, const struct digest *digest,
                            unsigned gpu_sm, struct error *error)
{
    char path[PATH_MAX];
    struct module *module = array_new(1, sizeof(*module), error);

    if (!module)
        return false;
    module->editions[module->edition_count++] =
        (struct edition){.gpu_sm = gpu_sm, .digest = *digest, .outcome = OUTCOME_PROFILE_EXCLUDED};
    module->has_unchecked_code = true;
    module->handle = handle;
    module->context = driver_current_context();
    if (!registry_add_module(module, error)) {
        free(module);
        return false;
    }
    count_load(module, find_source(image, path));
    return true;
}

static CUresult load_from_memory(struct load *load, const void *memory)
{
    char path[PATH_MAX];

    load->request.source = find_source(memory, path);
    load->request.memory = memory;

    CUresult result = run_load(load);

    load->request.source = NULL;
    return result;
}

/* The file is read once, and the driver never sees its name. */
static CUresult load_from_file(struct load *load, const char *path)
{
    struct buffer content = {0};
    struct error error;

    if (!path || (!load->module && !load->library))
        return CUDA_ERROR_INVALID_VALUE;
    load->request.source = path;
    if (!file_read(path, IMAGE_MAX_BYTES, &content, &error))
        return error.reason == REASON_IO ? CUDA_ERROR_FILE_NOT_FOUND
                                         : refuse(&load->request, &error);
    load->request.memory = content.data;
    load->request.file_size = content.size;
    load->request.is_file = true;

    CUresult result = run_load(load);

    buffer_free(&content);
    return result;
}

CUresult hook_cuModuleLoad(CUmodule *module, const char *path)
{
    return load_from_file(&(struct load){.module = module}, path);
}

CUresult hook_cuModuleLoadData(CUmodule *module, const void *image)
{
    return load_from_memory(&(struct load){.module = module}, image);
}

CUresult hook_cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return load_from_memory(&(struct load){.module = module}, image);
}

CUresult hook_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned jit_count,
                                 CUjit_option *jit_names, void **jit_values)
{
    struct load load = {.module = module, .request.jit = {jit_count, jit_names, jit_values}};

    return load_from_memory(&load, image);
}

CUresult hook_cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_names,
                                void **jit_values, unsigned jit_count, CUlibraryOption *names,
                                void **values, unsigned count)
{
    struct load load = {
        .library = library,
        .library_options = {count, names, values},
        .request.jit = {jit_count, jit_names, jit_values},
    };

    return load_from_memory(&load, image);
}

CUresult hook_cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_names,
                                    void **jit_values, unsigned jit_count, CUlibraryOption *names,
                                    void **values, unsigned count)
{
    struct load load = {
        .library = library,
        .library_options = {count, names, values},
        .request.jit = {jit_count, jit_names, jit_values},
    };

    return load_from_file(&load, path);
}
