/* Judges the code that was inserted before one instruction of a moved function. */
#ifndef WARPGUARD_VERIFY_INSERTIONS_H
#define WARPGUARD_VERIFY_INSERTIONS_H

#include "verify/context.h"

/* Returns the fault, or NULL. All of the section's copies are in its map. */
const char *verify_insertion(const struct verifier *verifier, const struct flow_function *function,
                             uint32_t anchor);

#endif
