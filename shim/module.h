/* What the shim remembers about the code that it has let in. */
#ifndef WARPGUARD_SHIM_MODULE_H
#define WARPGUARD_SHIM_MODULE_H

#include <cuda.h>

#include "abi/private_param.h"
#include "abi/roster.h"
#include "common/digest.h"

enum {
    MAX_GPU_MODELS = 8, /* architectures that one process can see */
};

/* A kernel that takes the private parameter. */
struct kernel {
    const struct roster_kernel *layout;
    const struct edition *edition;
    struct claim *_Atomic claims; /* its violation records: see records.c */
    struct plan *_Atomic plan;    /* for its bounds, from its first launch on */
    struct node_view *node_views;
};

/* The `extra` list that the program is shown for a graph node, in place of the driver's. */
struct node_view {
    struct node_view *next;
    CUgraphNode node;
    size_t size;
    void *extra[5];
};

/* The cubin that serves one GPU model. */
struct edition {
    unsigned gpu_sm;
    struct digest digest;
    enum outcome outcome;
    bool is_patched;
    bool is_gapless;             /* it came from an entry, which has no gap */
    size_t code_bytes;           /* for the log: what the driver was given, */
    uint64_t admit_microseconds; /* and how long it took to find, hash and authenticate */
    struct buffer roster_bytes;
    struct roster roster;
    struct kernel *kernels;     /* one for each of the roster's, sorted by name */
    struct private_param param; /* with no record or nonce yet */
};

/* A CUmodule or CUlibrary. It has no editions if diagnostic mode loaded it as it was. */
struct module {
    struct edition editions[MAX_GPU_MODELS];
    size_t edition_count;
    bool has_unchecked_code; /* a gap, or all of it */

    /* The registry's. */
    struct module *next;
    struct binding *bindings;
    void *handle;
    CUcontext context; /* NULL for a library, which serves every context */
    uint64_t serial;

    struct module *next_exporter; /* see sharing/sharing.c */
};

static inline bool kernel_takes_bounds(const struct kernel *kernel)
{
    return kernel->layout->bounds.private_bytes;
}

static inline bool kernel_checks_flow(const struct kernel *kernel)
{
    return !kernel_takes_bounds(kernel) || kernel->edition->roster.site_count ||
           kernel->layout->identity;
}

/* Takes over the encoded roster, even on failure, and derives the edition's key from its digest. */
MUST_CHECK bool edition_take_roster(struct edition *edition, struct buffer *encoded,
                                    struct error *error);

/* NULL if the kernel takes no private parameter. */
struct kernel *edition_find_kernel(const struct edition *edition, const char *name);

/* Frees the editions and wipes their keys. Their kernels hold no records any more. */
void module_clear(struct module *module);

#endif
