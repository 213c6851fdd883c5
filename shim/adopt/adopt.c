#include "shim/adopt/adopt.h"

#include <pthread.h>
#include <string.h>

#include "shim/adopt/wrappers.h"
#include "shim/driver.h"
#include "shim/handles.h"
#include "shim/load.h"
#include "shim/pick.h"
#include "shim/process.h"
#include "shim/report.h"

/* Held across driver calls, where a profiler's callback can come back in. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static bool cannot_list(struct error *error)
{
    return error_set(error, REASON_DRIVER_FAILED, "the driver does not list its kernels");
}

/* The lineup stays empty if the handle is not valid, or the driver is older than CUDA 12.4. */
static bool read_lineup(CUmodule module, struct lineup *lineup, CUfunction *sample,
                        struct error *error)
{
    unsigned count = 0;

    if (driver.cuModuleGetFunctionCount(&count, module) != CUDA_SUCCESS || count == 0)
        return true;

    CUfunction *functions = array_new(count, sizeof(CUfunction), error);
    bool ok =
        functions && (driver.cuModuleEnumerateFunctions(functions, count, module) == CUDA_SUCCESS ||
                      cannot_list(error));

    for (unsigned i = 0; ok && i < count; i++) {
        const char *name;

        *sample = functions[i];
        ok = driver.cuFuncGetName(&name, functions[i]) == CUDA_SUCCESS
                 ? lineup_add(lineup, (struct bytes){(const uint8_t *)name, strlen(name)}, error)
                 : cannot_list(error);
    }
    free((void *)functions);
    return ok;
}

/* What the images that could be behind a module have in common. */
struct candidates {
    const void *first;
    struct digest digest; /* of the first */
    bool are_alike;
    bool are_admitted; /* each by a rule, unmodified */
};

static bool compare_candidates(struct bytes found, unsigned gpu_sm, struct candidates *candidates,
                               struct error *error)
{
    const void *wrapper;
    bool ok = true;

    *candidates = (struct candidates){.are_alike = found.size > 0, .are_admitted = found.size > 0};
    for (size_t at = 0; ok && at < found.size; at += sizeof(wrapper)) {
        struct offer offer = {0};
        struct pick pick = {0};

        memcpy((void *)&wrapper, found.data + at, sizeof(wrapper));
        ok = offer_from_memory(wrapper, &offer, error) && pick_code(&offer, gpu_sm, &pick, error);
        buffer_free(&pick.module);
        if (at == 0) {
            candidates->first = wrapper;
            candidates->digest = pick.digest;
        }
        candidates->are_alike &= digest_equal(&pick.digest, &candidates->digest);
        candidates->are_admitted &= config_admits_unmodified(&process.config, &pick.digest);
    }
    return ok;
}

static bool bind_as(CUmodule module, enum handle_kind kind, struct module *owner,
                    struct error *error)
{
    const struct handle_info info = {
        .kind = kind, .module = owner, .context = driver_current_context()};

    return registry_bind(module, &info, error);
}

/* If the twin is refused, that has been reported, and the program goes on until it launches. */
static bool load_twin(CUmodule module, const void *wrapper, struct error *error)
{
    CUmodule twin;

    if (hook_cuModuleLoadData(&twin, wrapper) != CUDA_SUCCESS)
        return bind_as(module, HANDLE_FOREIGN, NULL, error);
    if (bind_as(module, HANDLE_ADOPTED, registry_find_settled(twin)->module, error))
        return true;
    (void)hook_cuModuleUnload(twin);
    return false;
}

static bool adopt(CUmodule module, struct error *error)
{
    struct lineup lineup = {0};
    struct buffer found = {0};
    struct candidates candidates;
    CUfunction sample = NULL;
    unsigned gpu_sm = 0;

    if (!read_lineup(module, &lineup, &sample, error))
        return false;
    if (lineup.kernel_count == 0 ||
        driver_context_sm(driver_current_context(), &gpu_sm) != CUDA_SUCCESS)
        return true;

    /* A library that was admitted has a module in each context, which no call need have shown. */
    const struct handle_info *known = handles_identify(sample);

    if (known)
        return bind_as(module, HANDLE_CONTAINER, known->module, error);

    bool ok = wrappers_find(&lineup, gpu_sm, &found, error) &&
              compare_candidates(buffer_bytes(&found), gpu_sm, &candidates, error);

    buffer_free(&found);
    if (!ok)
        return false;
    if (candidates.are_admitted)
        return load_accept_unmodified(module, candidates.first, &candidates.digest, gpu_sm, error);
    return candidates.are_alike ? load_twin(module, candidates.first, error)
                                : bind_as(module, HANDLE_FOREIGN, NULL, error);
}

CUmodule adopt_resolve(CUmodule module)
{
    const struct handle_info *info = registry_find(module);
    struct error error;

    if (!info && module) {
        (void)pthread_mutex_lock(&lock);
        /* Once the original has answered, a twin would have other variables than the program saw.
         */
        if (!registry_find_settled(module) && !adopt(module, &error)) {
            (void)report_refusal(&(struct subject){.what = "a module"}, &error);
            (void)bind_as(module, HANDLE_FOREIGN, NULL, &error);
        }
        info = registry_find_settled(module);
        (void)pthread_mutex_unlock(&lock);
    }
    return info && info->kind == HANDLE_ADOPTED ? info->module->handle : module;
}

CUresult hook_cuModuleGetGlobal(CUdeviceptr_v1 *address, unsigned *size, CUmodule module,
                                const char *name)
{
    return driver.cuModuleGetGlobal(address, size, adopt_resolve(module), name);
}

CUresult hook_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                                   const char *name)
{
    return driver.cuModuleGetGlobal_v2(address, size, adopt_resolve(module), name);
}

CUresult hook_cuModuleGetTexRef(CUtexref *texture, CUmodule module, const char *name)
{
    return driver.cuModuleGetTexRef(texture, adopt_resolve(module), name);
}

CUresult hook_cuModuleGetSurfRef(CUsurfref *surface, CUmodule module, const char *name)
{
    return driver.cuModuleGetSurfRef(surface, adopt_resolve(module), name);
}
