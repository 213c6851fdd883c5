/* One context's export table: the host's copy, and the GPU's. */
#ifndef WARPGUARD_SHIM_SHARING_TABLE_H
#define WARPGUARD_SHIM_SHARING_TABLE_H

#include "abi/exports.h"
#include "shim/module.h"

struct shared_table {
    struct shared_table *next;
    CUcontext _Atomic context;     /* NULL while it waits for another */
    uint64_t _Atomic open_address; /* 0 unless the GPU's copy is there */

    struct export_table *copy; /* NULL if it is closed */
    CUdeviceptr address;       /* reserved for good, since graphs keep it */
    size_t size_bytes;
    CUmemGenericAllocationHandle memory;
    CUmemLocation location;
};

/*
 * Each of these brings the GPU's copy up to date, or else closes the table, so that nothing stale
 * stays callable.
 */
MUST_CHECK bool shared_table_open(struct shared_table *table, const struct module *exporters,
                                  struct error *error);
void shared_table_add_module(struct shared_table *table, const struct module *module);
void shared_table_remove_module(struct shared_table *table, const struct module *module);

void shared_table_close(struct shared_table *table);

#endif
