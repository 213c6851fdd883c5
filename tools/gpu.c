#include "tools/gpu.h"

#include <cuda.h>
#include <dlfcn.h>

#include "abi/real_driver.h"

static CUresult describe_gpu(void *driver, int ordinal, struct gpu_list *list)
{
    CUdevice device = 0;
    int major = 0;
    int minor = 0;
    CUresult result = DRIVER_CALL(driver, cuDeviceGet, &device, ordinal);

    if (result == CUDA_SUCCESS)
        result = DRIVER_CALL(driver, cuDeviceGetAttribute, &major,
                             CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    if (result == CUDA_SUCCESS)
        result = DRIVER_CALL(driver, cuDeviceGetAttribute, &minor,
                             CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    list->gpus[ordinal].sm = (uint32_t)(major * 10 + minor);
    /* The name is only for show, so its absence is no failure. */
    (void)DRIVER_CALL(driver, cuDeviceGetName, list->gpus[ordinal].name, GPU_NAME_BYTES - 1,
                      device);
    return result;
}

bool gpu_list_load(const struct config *config, struct gpu_list *list, struct error *error)
{
    void *driver = real_driver_open(config->driver, error);
    int count = 0;

    *list = (struct gpu_list){0};
    if (!driver)
        return false;

    CUresult result = DRIVER_CALL(driver, cuInit, 0);

    if (result == CUDA_SUCCESS)
        result = DRIVER_CALL(driver, cuDriverGetVersion, &list->driver_version);
    if (result == CUDA_SUCCESS)
        result = DRIVER_CALL(driver, cuDeviceGetCount, &count);
    while (result == CUDA_SUCCESS && (int)list->count < count && list->count < GPU_LIMIT)
        result = describe_gpu(driver, (int)list->count++, list);
    if (result != CUDA_SUCCESS || count == 0)
        return error_set(error, REASON_NO_DRIVER, "the driver shows no GPU (CUDA error %d)",
                         (int)result);
    return true;
}
