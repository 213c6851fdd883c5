/* Holds the manifest's exports and probes against the original's evidence. */
#ifndef WARPGUARD_VERIFY_CFI_EXPORTS_H
#define WARPGUARD_VERIFY_CFI_EXPORTS_H

#include "verify/context.h"

/* Also sees that each check in shared code can run under any module's kernel. */
MUST_CHECK bool verify_exports(struct verifier *verifier);

#endif
