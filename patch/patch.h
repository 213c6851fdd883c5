/* The rewriter's whole interface. Both calls are safe on several threads at once. */
#ifndef WARPGUARD_PATCH_PATCH_H
#define WARPGUARD_PATCH_PATCH_H

#include "manifests/manifest.h"

/* Raised whenever the same input would be patched differently. */
enum {
    PATCH_VERSION = 3,
};

/*
 * Recovers the cubin's sites and decides each one's outcome. `reviewed` is NULL, or a manifest for
 * this cubin whose forward target sets may have been narrowed; any other difference in it fails
 * with REASON_MANIFEST_MISMATCH. Code that cannot be analysed is a gap in the manifest, and only a
 * malformed cubin is an error. On failure there is nothing to free.
 */
MUST_CHECK bool patch_plan(struct bytes cubin, enum profile profile, enum bounds_mode bounds,
                           const struct manifest *reviewed, struct manifest *manifest,
                           struct error *error);

/* Carries out a plan from patch_plan. `patched` starts empty, and stays so if the plan changes
 * nothing. */
MUST_CHECK bool patch_apply(struct bytes cubin, const struct manifest *manifest,
                            struct buffer *patched, struct error *error);

#endif
