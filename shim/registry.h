/* Which admitted module each of the driver's handles belongs to. */
#ifndef WARPGUARD_SHIM_REGISTRY_H
#define WARPGUARD_SHIM_REGISTRY_H

#include "shim/module.h"

enum handle_kind {
    HANDLE_CONTAINER, /* CUmodule or CUlibrary */
    HANDLE_FUNCTION,  /* CUfunction or CUkernel */
    HANDLE_FOREIGN,   /* a function of no admitted module, which has been reported */
};

struct handle_info {
    enum handle_kind kind;
    struct module *module;
    CUcontext context;                      /* NULL if the handle serves every context */
    struct kernel *kernels[MAX_GPU_MODELS]; /* a function's, for each of the module's units */
};

/*
 * Takes no lock. The answer holds as long as the driver's handle does; NULL for an unknown one. A
 * handle that another thread is binding anew may be missed, but not by registry_find_settled().
 */
const struct handle_info *registry_find(const void *handle);
const struct handle_info *registry_find_settled(const void *handle);

/* Takes over a heap module whose `handle` and `context` are set, unless memory runs out. */
MUST_CHECK bool registry_add_module(struct module *module, struct error *error);

/* Replaces whatever the handle meant before, since the driver reuses handles. */
MUST_CHECK bool registry_bind(const void *handle, const struct handle_info *info,
                              struct error *error);

/* Gives the handles of all admitted libraries, as an array to free. */
MUST_CHECK bool registry_list_libraries(CUlibrary **libraries, size_t *count, struct error *error);

/*
 * Once the driver has ended a handle, another thread can be given the same one. So take a mark
 * before the driver's call: only what was bound before the mark is ended.
 */
uint64_t registry_mark(void);
void registry_end_module(const void *handle, uint64_t mark);
void registry_end_context(CUcontext context, uint64_t mark);

#endif
