/* Opening NVIDIA's libcuda.so.1 in a process where that name may mean the shim. */
#ifndef WARPGUARD_ABI_REAL_DRIVER_H
#define WARPGUARD_ABI_REAL_DRIVER_H

#include "abi/driver_path.h"

/* Resolves `path`. If that is NULL or empty, searches as the loader would for this program. */
MUST_CHECK bool real_driver_find(const char *path, char found[PATH_MAX], struct error *error);

/*
 * Returns a dlopen() handle, never to be closed, or NULL. Without a path, it prefers the driver
 * that the audit library saw the program ask for.
 */
MUST_CHECK void *real_driver_open(const char *path, struct error *error);

#endif
