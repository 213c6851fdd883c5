/* The policy digest, which binds a reviewed manifest to the sets that its reviewer started from. */
#ifndef WARPGUARD_FLOW_DIGEST_H
#define WARPGUARD_FLOW_DIGEST_H

#include "common/digest.h"
#include "flow/program.h"

/*
 * SHA-256 over little-endian 32-bit words: the profile, then for each site but the direct calls its
 * class, section, offset and number of targets, and each target's section and offset.
 */
MUST_CHECK bool flow_policy_digest(const struct flow_program *program, enum profile profile,
                                   struct digest *digest, struct error *error);

#endif
