/* Reads the original as the patcher that made the manifest did. */
#ifndef WARPGUARD_VERIFY_CFI_ORIGINAL_H
#define WARPGUARD_VERIFY_CFI_ORIGINAL_H

#include "flow/flow.h"
#include "manifests/manifest.h"

static inline bool verify_open_original(struct bytes original, const struct manifest *manifest,
                                        struct flow_program *program, struct error *error)
{
    (void)manifest;
    return flow_open(original, program, error);
}

#endif
