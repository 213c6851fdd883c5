#include "shim/memory/state.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "shim/memory/heap.h"
#include "shim/memory/share.h"
#include "shim/process.h"

struct guard guard;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void guard_lock(void)
{
    (void)pthread_mutex_lock(&lock);
}

void guard_unlock(void)
{
    (void)pthread_mutex_unlock(&lock);
}

/* A child has none of its parent's GPU memory, and must not check it at exit. */
static void enter_child(void)
{
    static const pthread_mutex_t fresh = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

    memcpy(&lock, &fresh, sizeof(lock));
    heap_forget_parent();
    share_forget_parent();
}

void guard_start(void)
{
    struct callers first;

    /* The first capture loads the unwinder, and must not wait for the loader under our lock. */
    callers_capture(&first);
    table_init(&guard.table);
    TAILQ_INIT(&guard.unfenced);
    if (pthread_atfork(NULL, NULL, enter_child) != 0)
        process.is_ready = error_no_memory(&process.failure);
}

any_function guard_route(const char *name, any_function target)
{
    static const struct watch *const tables[] = {allocate_watches, context_watches, copy_watches,
                                                 free_watches,     ipc_watches,     launch_watches,
                                                 query_watches};

    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++) {
        for (const struct watch *watch = tables[i]; watch->name; watch++) {
            if (strcmp(watch->name, name) == 0) {
                memcpy(watch->next, &target, sizeof(target));
                return watch->function;
            }
        }
    }
    return target;
}

const struct callers *guard_callers(void)
{
    struct callers callers;

    callers_capture(&callers);
    return callers_keep(&guard.callers, &callers);
}

/* The driver's own mappings are shared ones of a device, or allow no access. */
static bool may_be_host_memory(uint64_t address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    bool is_host = !maps;
    char *line = NULL;
    size_t capacity = 0;

    while (maps && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uint64_t low = strtoull(line, &rest, 16);
        uint64_t high = strtoull(rest + 1, &rest, 16);

        if (range_has((struct range){low, high}, address)) {
            is_host = rest[1] == 'r' && !strstr(rest, " /dev/nvidia");
            break;
        }
    }
    free(line);
    if (maps)
        (void)fclose(maps);
    return is_host;
}

static bool is_unknown_to_driver(uint64_t address)
{
    unsigned type;

    return driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
           CUDA_ERROR_INVALID_VALUE;
}

static bool driver_agrees(const struct allocation *allocation, uint64_t address)
{
    CUdeviceptr start = 0;
    size_t size = 0;

    if (allocation->is_freed)
        return is_unknown_to_driver(address) && !may_be_host_memory(address);
    if (allocation->kind == ALLOCATION_MAPPED)
        return is_unknown_to_driver(address);
    (void)driver.cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                       allocation->start);
    (void)driver.cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, allocation->start);
    return start == allocation->start && size == allocation->size;
}

bool guard_confirm(const struct finding *finding)
{
    const struct allocation *allocation = finding->allocation;

    if (!allocation || allocation->is_placed || driver_agrees(allocation, finding->address))
        return true;
    table_forget(&guard.table, allocation->span);
    return false;
}
