/* Which admitted module each of the driver's handles belongs to. */
#ifndef WARPGUARD_SHIM_REGISTRY_H
#define WARPGUARD_SHIM_REGISTRY_H

#include "shim/module.h"

enum handle_kind {
    HANDLE_CONTAINER, /* CUmodule or CUlibrary */
    HANDLE_FUNCTION,  /* CUfunction or CUkernel */
    HANDLE_ADOPTED,   /* a CUmodule whose twin is `module`: see adopt/adopt.h */
    HANDLE_FOREIGN,   /* a CUmodule that was not admitted, or a function of one that was reported */
};

struct handle_info {
    enum handle_kind kind;
    bool is_plain_function;    /* its launches need no work of ours; the registry sets it */
    struct seat *_Atomic seat; /* that of its first launch with bounds: see arguments.c */
    CUcontext context;         /* NULL if the handle serves every context */
    struct module *module;
    struct kernel *kernels[MAX_GPU_MODELS]; /* a function's, for each of the module's editions */
};

/* The table is here only so that a launch can search it without a call. */
enum {
    REGISTRY_BUCKET_BITS = 12,
};

struct binding {
    const void *_Atomic handle; /* NULL if ended or replaced */
    struct binding *next;       /* in the bucket */
    struct handle_info info;
    struct binding *sibling; /* in the module */
    bool is_in_use;          /* it is on a module's list, even if it has been replaced */
    uint64_t serial;
    struct legacy_state *legacy; /* see bounds/legacy.h */
};

extern struct binding *_Atomic registry_buckets[1 << REGISTRY_BUCKET_BITS];

static inline struct binding *_Atomic *registry_bucket(const void *handle)
{
    uint64_t hash = (uintptr_t)handle * UINT64_C(0x9e3779b97f4a7c15);

    return &registry_buckets[hash >> (64 - REGISTRY_BUCKET_BITS)];
}

static inline struct binding *registry_find_binding(const void *handle)
{
    struct binding *binding = handle ? *registry_bucket(handle) : NULL;

    while (binding && binding->handle != handle)
        binding = binding->next;
    return binding;
}

/*
 * Takes no lock. The answer holds as long as the driver's handle does; NULL for an unknown one. A
 * handle that another thread is binding anew may be missed, but not by registry_find_settled().
 */
static inline const struct handle_info *registry_find(const void *handle)
{
    const struct binding *binding = registry_find_binding(handle);

    return binding ? &binding->info : NULL;
}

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
void registry_end_foreign(const void *handle);
void registry_end_context(CUcontext context, uint64_t mark);

#endif
