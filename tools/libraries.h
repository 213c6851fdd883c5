/* The shared libraries that a program would load at its start. */
#ifndef WARPGUARD_TOOLS_LIBRARIES_H
#define WARPGUARD_TOOLS_LIBRARIES_H

#include "common/error.h"

/*
 * Asks the system's dynamic loader, as ldd does, so that search paths mean what they will mean at
 * run time. The program does not run. Leaves out the driver, and warns of a library not found.
 */
MUST_CHECK bool libraries_visit(const char *program, void (*visit)(void *context, const char *path),
                                void *context, struct error *error);

#endif
