/* Violation records: host memory that a failed check writes, and that outlives its context. */
#ifndef WARPGUARD_SHIM_RECORDS_H
#define WARPGUARD_SHIM_RECORDS_H

#include "shim/module.h"

/*
 * Gives the device address of the kernel's record for a context. Only the kernel's first launch
 * there takes a lock or allocates. The address is 0 on a host that can have no records.
 */
MUST_CHECK bool records_get(struct kernel *kernel, CUcontext context, uint64_t *address,
                            struct error *error);

/* The same if the kernel has run there before, and 0 if not. */
uint64_t records_find(const struct kernel *kernel, CUcontext context);

/* Zeroed memory that a child does not inherit, for good. NULL if there is none. */
void *records_allocate(size_t size);
/*
 * Lets a context's kernels reach that memory, and has the records read now and then from here on.
 * The address is 0 on a host that can have no records.
 */
MUST_CHECK bool records_map(void *memory, size_t size, CUcontext context, uint64_t *address,
                            struct error *error);

/* Reports each violation that has not been reported yet. */
void records_check(void);

/* These run under the process lock. The first two report what is pending. */
void records_release_module(struct module *module);
void records_release_context(CUcontext context);
void records_forget_parent(void);

#endif
