/* Where NVIDIA's driver is. This needs only the C library, so the audit library has it too. */
#ifndef WARPGUARD_ABI_DRIVER_PATH_H
#define WARPGUARD_ABI_DRIVER_PATH_H

#include <limits.h>

#include "common/error.h"

/*
 * The audit library sends every request for the driver to the shim, except a path that starts like
 * this. It is no secret: host code is trusted, and only accidents are kept out.
 */
#define REAL_DRIVER_PREFIX "/././."

/* The audit library turns this into the driver that the program would have got. */
#define REAL_DRIVER_AS_ASKED REAL_DRIVER_PREFIX "/proc/warpguard/as-asked"

/* Between a thread's requests for these two, which fail, its requests are the driver's own. */
#define REAL_DRIVER_OPENING REAL_DRIVER_PREFIX "/proc/warpguard/opening"
#define REAL_DRIVER_OPENED REAL_DRIVER_PREFIX "/proc/warpguard/opened"

/* Whether the file's name is "libcuda.so", with or without a version. */
bool driver_path_has_name(const char *path);

/* Any copy of the shim is known by the audit library beside it. `path` is absolute. */
bool driver_path_is_shim(const char *path);

/* Resolves `candidate`. False for a shim, and for a file that the loader would pass over. */
MUST_CHECK bool driver_path_accept(const char *candidate, char found[PATH_MAX]);

/*
 * Searches as the loader does for a request from `object`, a handle or link map: DT_RPATH,
 * LD_LIBRARY_PATH, DT_RUNPATH, its cache, and then the system's folders.
 */
MUST_CHECK bool driver_path_search(void *object, char found[PATH_MAX]);

/* Only the last two steps, which are all that a privileged program gets. */
MUST_CHECK bool driver_path_search_system(char found[PATH_MAX]);

/* The first libcuda.so.1 in the loader's cache, even if that is a shim. */
MUST_CHECK bool driver_path_first_cached(char found[PATH_MAX]);

#endif
