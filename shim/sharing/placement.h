/* Edits the host's copy of an export table. */
#ifndef WARPGUARD_SHIM_SHARING_PLACEMENT_H
#define WARPGUARD_SHIM_SHARING_PLACEMENT_H

#include "abi/exports.h"
#include "common/error.h"

/* A table with no entries, to free, or NULL with `error` set. */
MUST_CHECK struct export_table *placement_start(struct error *error);

/*
 * Fills only free slots. A kernel that runs meanwhile thus finds each earlier entry under its old
 * seed and under its new one, provided that the slots reach it before the seeds.
 */
MUST_CHECK bool placement_add(struct export_table *table, struct export_entry entry,
                              struct error *error);

/* Returns whether the owner had any entry. */
bool placement_remove(struct export_table *table, uint32_t owner);

#endif
