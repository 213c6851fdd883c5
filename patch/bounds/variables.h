/* What the shim must know to make objects of a module's own memory. */
#ifndef WARPGUARD_PATCH_BOUNDS_VARIABLES_H
#define WARPGUARD_PATCH_BOUNDS_VARIABLES_H

#include "image/cubin_write.h"
#include "manifests/manifest.h"

/*
 * The driver finds a variable by its name alone, and the linker leaves local ones such as `$str`
 * with the same. So all but the first of those get another, in the manifest and then in the patch.
 */
MUST_CHECK bool bounds_list_variables(const struct cubin *cubin, struct manifest *manifest,
                                      struct error *error);
MUST_CHECK bool bounds_rename_variables(struct cubin_draft *draft, const struct manifest *manifest,
                                        struct error *error);

/* Whether the kernel in this section can reach device-side malloc(). */
bool bounds_uses_heap(const struct cubin *cubin, uint32_t section);

#endif
