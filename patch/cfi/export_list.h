/* Has the driver write the exports' addresses where the shim can ask for them. */
#ifndef WARPGUARD_PATCH_CFI_EXPORT_LIST_H
#define WARPGUARD_PATCH_CFI_EXPORT_LIST_H

#include "image/cubin_write.h"
#include "manifests/manifest.h"

/* Comes before anything else adds a section. */
MUST_CHECK bool patch_list_exports(struct cubin_draft *draft, const struct manifest *manifest,
                                   struct error *error);

#endif
