/*
 * The LD_AUDIT library. It sends every request for the driver to the shim beside it: by either
 * name, by absolute path, through DT_RPATH or in another namespace.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "abi/handoff.h"
#include "abi/real_driver.h"

#define EXPORTED __attribute__((visibility("default")))

static char shim_path[PATH_MAX];

/* "libcuda.so", with or without a version. */
static bool names_driver(const char *path)
{
    static const char stem[] = "libcuda.so";
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;

    if (strncmp(file, stem, strlen(stem)) != 0)
        return false;
    file += strlen(stem);
    return file[strspn(file, ".0123456789")] == '\0';
}

EXPORTED unsigned la_version(unsigned version)
{
    Dl_info self;
    const char *slash = dladdr(shim_path, &self) ? strrchr(self.dli_fname, '/') : NULL;

    /* If this fails the path stays empty, and no driver can be loaded at all. */
    if (slash)
        (void)snprintf(shim_path, sizeof(shim_path), "%.*s/" HANDOFF_SHIM_FILE,
                       (int)(slash - self.dli_fname), self.dli_fname);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    if (flag != LA_SER_ORIG || !names_driver(name) ||
        strncmp(name, REAL_DRIVER_PREFIX, strlen(REAL_DRIVER_PREFIX)) == 0)
        return (char *)name;
    return *shim_path ? shim_path : NULL;
}
