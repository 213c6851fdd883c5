/* Finding NVIDIA's libcuda.so.1 in a process where that name may mean the shim. */
#ifndef WARPGUARD_ABI_REAL_DRIVER_H
#define WARPGUARD_ABI_REAL_DRIVER_H

#include "common/error.h"

/*
 * The audit library sends every request for the driver to the shim, except a path that starts like
 * this. It is no secret: host code is trusted, and only accidents are kept out.
 */
#define REAL_DRIVER_PREFIX "/././."

/*
 * Returns a dlopen() handle, never to be closed, or NULL. If `path` is NULL or empty, searches as
 * the loader would: LD_LIBRARY_PATH, its cache, then the system's folders.
 */
MUST_CHECK void *real_driver_open(const char *path, struct error *error);

#endif
