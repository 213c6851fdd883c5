/* A kernel's identity names a call site only if that kernel has no other. */
#ifndef WARPGUARD_VERIFY_CFI_IDENTITIES_H
#define WARPGUARD_VERIFY_CFI_IDENTITIES_H

#include "verify/context.h"

/* Comes after the manifest's kernels have been matched with the program's. */
MUST_CHECK bool verify_identities(struct verifier *verifier);

#endif
