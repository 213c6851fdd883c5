/* Modules' variables. They are asked for only once the program has made the driver load them. */
#include <search.h>
#include <string.h>

#include "shim/memory/kinds/kinds.h"
#include "shim/memory/objects.h"
#include "shim/registry.h"

/* clang-format off */
#define CALLS(X) \
    X(cuModuleGetGlobal_v2, cuModuleGetGlobal_v2) \
    X(cuLibraryGetGlobal, cuLibraryGetGlobal) \
    X(cuLibraryGetManaged, cuLibraryGetManaged) \
    X(cuModuleUnload, cuModuleUnload) \
    X(cuLibraryUnload, cuLibraryUnload)
/* clang-format on */

WATCHES(CALLS, variable_watches);

/* A module as it is loaded in one context. */
struct instance {
    struct instance *next;
    uint64_t owner;
    CUcontext context;
    uint64_t addresses[];
};

static struct instance *instances;

uint64_t objects_owner(const struct module *module)
{
    return module->serial + 1;
}

/* A report may name a variable long after its module has gone. NULL if memory runs out. */
static const char *keep_name(const char *name)
{
    static void *names;
    int (*compare)(const void *, const void *) = (int (*)(const void *, const void *))strcmp;
    const char *const *known = tfind(name, &names, compare);
    char *copy = known ? NULL : strdup(name);

    if (copy && !(known = tsearch(copy, &names, compare)))
        free(copy);
    return known ? *known : NULL;
}

/* The text of an assertion, a number, or an object of an empty class. Libraries have thousands.
 */
static bool is_minor(const struct roster_variable *variable)
{
    return variable->size_bytes <= sizeof(int) ||
           strncmp(variable->name, "$str", strlen("$str")) == 0 ||
           strncmp(variable->name, "__unnamed_", strlen("__unnamed_")) == 0;
}

/* Managed memory is the same for all contexts, and outlives them if its module does. */
static void track(const struct module *module, const struct roster_variable *variable,
                  uint64_t address)
{
    unsigned is_managed = 0;

    (void)driver.cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    guard_lock();

    const struct allocation *known = table_find(&guard.table, address);

    if (!known || known->is_freed || known->owner != objects_owner(module) ||
        !allocation_has(known, address + variable->size_bytes - 1))
        guard_track_merged((struct allocation){
            .start = address,
            .size = variable->size_bytes,
            .kind = ALLOCATION_VARIABLE,
            .is_read_only = variable->read_only,
            .is_minor = is_minor(variable),
            .owner = objects_owner(module),
            .name = keep_name(variable->name),
            .context = is_managed ? module->context : driver_current_context(),
        });
    guard_unlock();
}

static CUresult ask(const struct module *module, const char *name, uint64_t *address, size_t *size)
{
    CUdeviceptr found = 0;
    CUresult result = module->context
                          ? driver.cuModuleGetGlobal_v2(&found, size, module->handle, name)
                          : driver.cuLibraryGetGlobal(&found, size, module->handle, name);

    /* Managed memory needs no context. */
    if (result == CUDA_ERROR_INVALID_CONTEXT && !module->context)
        result = driver.cuLibraryGetManaged(&found, size, module->handle, name);
    *address = result == CUDA_SUCCESS ? found : 0;
    return result == CUDA_ERROR_NOT_FOUND ? CUDA_SUCCESS : result;
}

static struct instance *find_instance(uint64_t owner, CUcontext context)
{
    guard_lock();

    struct instance *instance = instances;

    while (instance && (instance->owner != owner || instance->context != context))
        instance = instance->next;
    guard_unlock();
    return instance;
}

/* Loading may wait for kernels, so the lock is not held. Two threads may each add an instance. */
CUresult objects_enter_module(const struct module *module, const struct edition *edition,
                              const uint64_t **addresses)
{
    const struct roster *roster = &edition->roster;
    CUcontext context = driver_current_context();
    struct instance *instance = find_instance(objects_owner(module), context);
    CUresult result = CUDA_SUCCESS;

    if (instance) {
        *addresses = instance->addresses;
        return CUDA_SUCCESS;
    }
    if (!(instance = calloc(1, sizeof(*instance) + roster->variable_count * sizeof(uint64_t))))
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; result == CUDA_SUCCESS && i < roster->variable_count; i++) {
        size_t size;

        result = ask(module, roster->variables[i].name, &instance->addresses[i], &size);
        if (instance->addresses[i])
            track(module, &roster->variables[i], instance->addresses[i]);
    }
    if (result != CUDA_SUCCESS) {
        free(instance);
        return result;
    }
    instance->owner = objects_owner(module);
    instance->context = context;
    *addresses = instance->addresses;
    guard_lock();
    instance->next = instances;
    instances = instance;
    guard_unlock();
    return CUDA_SUCCESS;
}

static const struct module *find_module(const void *handle)
{
    const struct handle_info *info = registry_find_settled(handle);

    return info ? info->module : NULL;
}

/* A module that was admitted unmodified has no list of its variables, nor of its constants. */
static bool enter_listed(const struct module *module)
{
    const uint64_t *addresses;
    unsigned gpu_sm;

    if (driver_context_sm(driver_current_context(), &gpu_sm) != CUDA_SUCCESS)
        gpu_sm = module->editions[0].gpu_sm;
    for (size_t i = 0; i < module->edition_count; i++) {
        const struct edition *edition = &module->editions[i];

        if (edition->gpu_sm == gpu_sm && edition->roster.variable_count &&
            objects_enter_module(module, edition, &addresses) == CUDA_SUCCESS)
            return true;
    }
    return false;
}

/* The runtime may ask for the empty objects of a module by itself. */
static void promote(uint64_t address)
{
    guard_lock();

    struct allocation *variable = table_find(&guard.table, address);

    if (variable && !variable->is_freed && variable->is_minor && variable->size > 1)
        table_promote(&guard.table, variable);
    guard_unlock();
}

/* The program may hand this address to another module's kernel. It may point to its neighbours. */
static CUresult note_asked(CUresult result, const void *handle, const char *name)
{
    const struct module *module = result == CUDA_SUCCESS ? find_module(handle) : NULL;
    struct roster_variable variable = {.name = name};
    uint64_t address;

    if (!module)
        return result;

    bool is_listed = enter_listed(module);

    if (ask(module, name, &address, &variable.size_bytes) == CUDA_SUCCESS && address) {
        if (!is_listed)
            track(module, &variable, address);
        promote(address);
    }
    return result;
}

static CUresult watch_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                                           const char *name)
{
    return note_asked(next_cuModuleGetGlobal_v2(address, size, module, name), module, name);
}

static CUresult watch_cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library,
                                         const char *name)
{
    return note_asked(next_cuLibraryGetGlobal(address, size, library, name), library, name);
}

static CUresult watch_cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary library,
                                          const char *name)
{
    return note_asked(next_cuLibraryGetManaged(address, size, library, name), library, name);
}

static void end_instances(uint64_t owner, CUcontext context)
{
    for (struct instance **link = &instances, *instance; (instance = *link);) {
        if (instance->owner == owner || (context && instance->context == context)) {
            *link = instance->next;
            free(instance);
        } else {
            link = &instance->next;
        }
    }
}

void variables_end_context(CUcontext context)
{
    end_instances(0, context);
}

/* The handle may be another module's as soon as the driver has ended it. */
#define DEFINE_UNLOAD(name, type)                                                                  \
    static CUresult watch_##name(type handle)                                                      \
    {                                                                                              \
        const struct module *module = find_module(handle);                                         \
        uint64_t owner = module ? objects_owner(module) : 0;                                       \
                                                                                                   \
        return note_unloaded(next_##name(handle), owner);                                          \
    }

static CUresult note_unloaded(CUresult result, uint64_t owner)
{
    if (result != CUDA_SUCCESS || !owner)
        return result;
    guard_lock();
    guard_end_owned(ALLOCATION_VARIABLE, owner);
    end_instances(owner, NULL);
    guard_unlock();
    return result;
}

DEFINE_UNLOAD(cuModuleUnload, CUmodule)
DEFINE_UNLOAD(cuLibraryUnload, CUlibrary)
