/*
 * A hash table that launches read without a lock. A binding never leaves its bucket and is never
 * freed: it is emptied, and used again for another handle. So a reader can always follow `next`,
 * and it reads `info` only where it finds its own live handle, which is stored last.
 */
#include "shim/registry.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "shim/bounds/station.h"
#include "shim/memory/guard.h"
#include "shim/process.h"
#include "shim/records.h"
#include "shim/sharing/sharing.h"

struct binding *_Atomic registry_buckets[1 << REGISTRY_BUCKET_BITS];

static atomic_uint_least64_t next_serial;
/* Owns the foreign handles, and heads the list of modules. */
static struct module foreign;

const struct handle_info *registry_find_settled(const void *handle)
{
    process_lock();

    const struct handle_info *info = registry_find(handle);

    process_unlock();
    return info;
}

static struct binding *find_spare_binding(const void *handle, struct error *error)
{
    struct binding *_Atomic *bucket = registry_bucket(handle);
    struct binding *binding = *bucket;

    while (binding && binding->is_in_use)
        binding = binding->next;
    if (!binding && (binding = array_new(1, sizeof(*binding), error))) {
        binding->next = *bucket;
        *bucket = binding;
    }
    return binding;
}

static bool means_the_same(const struct handle_info *left, const struct handle_info *right)
{
    return left->kind == right->kind && left->module == right->module &&
           memcmp(left->kernels, right->kernels, sizeof(left->kernels)) == 0;
}

static bool bind_locked(const void *handle, const struct handle_info *info, struct error *error)
{
    struct module *owner = info->module ? info->module : &foreign;
    struct binding *old = registry_find_binding(handle);

    if (old && means_the_same(&old->info, info)) {
        old->serial = next_serial++;
        return true;
    }
    if (old)
        old->handle = NULL;

    struct binding *binding = find_spare_binding(handle, error);

    if (!binding)
        return false;
    binding->info = *info;
    binding->info.seat = NULL;
    binding->info.is_plain_function = info->kind == HANDLE_FUNCTION && !process.config.guard;
    for (size_t i = 0; i < MAX_GPU_MODELS; i++)
        binding->info.is_plain_function &= !info->kernels[i];
    binding->serial = next_serial++;
    binding->is_in_use = true;
    binding->sibling = owner->bindings;
    owner->bindings = binding;
    binding->handle = handle;
    return true;
}

bool registry_bind(const void *handle, const struct handle_info *info, struct error *error)
{
    process_lock();

    bool ok = bind_locked(handle, info, error);

    process_unlock();
    return ok;
}

bool registry_add_module(struct module *module, struct error *error)
{
    const struct handle_info info = {
        .kind = HANDLE_CONTAINER, .module = module, .context = module->context};

    process_lock();

    bool ok = bind_locked(module->handle, &info, error);

    if (ok) {
        module->serial = next_serial++;
        module->next = foreign.next;
        foreign.next = module;
    }
    process_unlock();
    return ok;
}

bool registry_list_libraries(CUlibrary **libraries, size_t *count, struct error *error)
{
    struct buffer list = {0};
    bool ok = true;

    process_lock();
    for (const struct module *module = foreign.next; ok && module; module = module->next)
        ok = module->context || buffer_append(&list, &module->handle, sizeof(CUlibrary), error);
    process_unlock();
    if (!ok)
        buffer_free(&list);
    *libraries = (void *)list.data;
    *count = list.size / sizeof(CUlibrary);
    return ok;
}

uint64_t registry_mark(void)
{
    return next_serial;
}

static void end_binding(struct binding **link)
{
    struct binding *binding = *link;

    *link = binding->sibling;
    binding->handle = NULL;
    binding->is_in_use = false;
    free(binding->legacy);
    binding->legacy = NULL;
}

static void end_module(struct module **link)
{
    struct module *module = *link;

    *link = module->next;
    while (module->bindings)
        end_binding(&module->bindings);
    records_release_module(module);
    module_clear(module);
    free(module);
}

void registry_end_module(const void *handle, uint64_t mark)
{
    stations_check();
    process_lock();
    for (struct module **link = &foreign.next; *link; link = &(*link)->next) {
        if ((*link)->handle == handle && (*link)->serial < mark) {
            end_module(link);
            break;
        }
    }
    process_unlock();
}

void registry_end_foreign(const void *handle)
{
    process_lock();
    for (struct binding **link = &foreign.bindings; *link; link = &(*link)->sibling) {
        if ((*link)->handle == handle) {
            end_binding(link);
            break;
        }
    }
    process_unlock();
}

static void end_bindings_in(struct module *module, CUcontext context, uint64_t mark)
{
    for (struct binding **link = &module->bindings; *link;) {
        if ((*link)->info.context == context && (*link)->serial < mark)
            end_binding(link);
        else
            link = &(*link)->sibling;
    }
}

void registry_end_context(CUcontext context, uint64_t mark)
{
    sharing_end_context(context, mark);
    if (process.config.bounds != BOUNDS_OFF)
        station_close(context);
    process_lock();
    records_release_context(context);
    end_bindings_in(&foreign, context, mark);
    for (struct module **link = &foreign.next; *link;) {
        if ((*link)->context == context && (*link)->serial < mark) {
            end_module(link);
        } else {
            end_bindings_in(*link, context, mark);
            link = &(*link)->next;
        }
    }
    process_unlock();
    if (guard_keeps_books())
        guard_end_context(context);
}
