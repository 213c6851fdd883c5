/* Reads the original as the patcher that made the manifest did. */
#ifndef WARPGUARD_VERIFY_CFI_ORIGINAL_H
#define WARPGUARD_VERIFY_CFI_ORIGINAL_H

#include "flow/flow.h"
#include "manifests/precedent.h"

static inline bool verify_open_original(struct bytes original, const struct manifest *manifest,
                                        struct flow_program *program, struct error *error)
{
    const struct flow_precedent precedent = manifest_precedent(manifest);

    if (manifest->bounds != BOUNDS_OFF)
        return flow_open_whole(original, manifest->profile, &precedent, program, error);
    return flow_open_for(original, manifest->profile, &precedent, program, error);
}

#endif
