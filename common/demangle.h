/* C++ names as people write them. Whoever links this adds libiberty. */
#ifndef WARPGUARD_COMMON_DEMANGLE_H
#define WARPGUARD_COMMON_DEMANGLE_H

#include "common/bytes.h"

/*
 * False if `symbol` is not mangled, or if its name does not fit in `size` bytes. A short symbol can
 * stand for an enormous name, so the work stops there too.
 */
MUST_CHECK bool demangle(const char *symbol, char *name, size_t size);

/* The same for a symbol that may be "$KERNEL$CALLEE", a copy in a kernel's section: the callee. */
MUST_CHECK bool demangle_callee(const char *symbol, char *name, size_t size);

#endif
