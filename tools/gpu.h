/* The few driver calls that the command makes itself. They go to the real driver, never the shim.
 */
#ifndef WARPGUARD_TOOLS_GPU_H
#define WARPGUARD_TOOLS_GPU_H

#include "config/config.h"

enum {
    GPU_LIMIT = 64,
    GPU_NAME_BYTES = 128,
};

struct gpu_list {
    int driver_version; /* the CUDA version that the driver supports, such as 13000 */
    size_t count;
    struct {
        uint32_t sm;
        char name[GPU_NAME_BYTES];
    } gpus[GPU_LIMIT];
};

/* Fails with REASON_NO_DRIVER unless there is a driver with at least one visible GPU. */
MUST_CHECK bool gpu_list_load(const struct config *config, struct gpu_list *list,
                              struct error *error);

/*
 * Calls the driver function that cuda.h declares as `name`, through a handle of real_driver_open.
 * One that the driver lacks answers CUDA_ERROR_NOT_FOUND.
 */
#define DRIVER_CALL(driver, name, ...)                                                             \
    (dlsym(driver, #name) ? (__extension__(__typeof__(&name)) dlsym(driver, #name))(__VA_ARGS__)   \
                          : CUDA_ERROR_NOT_FOUND)

#endif
