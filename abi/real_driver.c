#include "abi/real_driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "abi/handoff.h"

enum {
    FIRST_CUDA_VERSION = 11030, /* that has cuGetProcAddress */
};

bool real_driver_find(const char *path, char found[PATH_MAX], struct error *error)
{
    if (!path || !*path)
        return driver_path_search(dlopen(NULL, RTLD_LAZY), found) ||
               error_set(error, REASON_NO_DRIVER, "NVIDIA's " HANDOFF_SHIM_FILE " was not found");
    if (!realpath(path, found))
        return error_set(error, REASON_NO_DRIVER, "the driver %s: %s", path, strerror(errno));
    return !driver_path_is_shim(found) ||
           error_set(error, REASON_NO_DRIVER, "%s is WarpGuard's shim, not a driver", path);
}

/*
 * On WSL2 the library is a thin front for another. The shim knows a call by its address, and
 * cuGetProcAddress gives the addresses of the library behind, so that is the one to use.
 */
static void *look_behind(void *front)
{
    __extension__ int (*get_address)(const char *, void **, int, uint64_t) =
        (int (*)(const char *, void **, int, uint64_t))dlsym(front, "cuGetProcAddress");
    char marked[sizeof(REAL_DRIVER_PREFIX) + PATH_MAX] = REAL_DRIVER_PREFIX;
    char *path = marked + strlen(REAL_DRIVER_PREFIX);
    void *address = NULL;
    Dl_info holder;

    if (!get_address || get_address("cuInit", &address, FIRST_CUDA_VERSION, 0) != 0 ||
        address == dlsym(front, "cuInit") || !dladdr(address, &holder) ||
        !driver_path_accept(holder.dli_fname, path))
        return front;

    void *behind = dlopen(marked, RTLD_NOW | RTLD_NOLOAD);

    return behind && dlsym(behind, "cuInit") == address ? behind : front;
}

static void *open_driver(const char *path, struct error *error)
{
    char marked[sizeof(REAL_DRIVER_PREFIX) + PATH_MAX] = REAL_DRIVER_PREFIX;
    void *driver = path && *path ? NULL : dlopen(REAL_DRIVER_AS_ASKED, RTLD_NOW | RTLD_LOCAL);

    if (!driver) {
        if (!real_driver_find(path, marked + strlen(REAL_DRIVER_PREFIX), error))
            return NULL;
        driver = dlopen(marked, RTLD_NOW | RTLD_LOCAL);
    }
    if (driver)
        return look_behind(driver);
    error_format(error, REASON_NO_DRIVER, "cannot load the driver: %s", dlerror());
    return NULL;
}

void *real_driver_open(const char *path, struct error *error)
{
    (void)dlopen(REAL_DRIVER_OPENING, RTLD_LAZY);

    void *driver = open_driver(path, error);

    (void)dlopen(REAL_DRIVER_OPENED, RTLD_LAZY);
    (void)dlerror();
    return driver;
}
