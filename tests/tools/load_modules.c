/*
 * Loads module files through libcuda.so.1 and launches nothing, so it also runs on the stand-in
 * driver. It exits with 0 even if a load fails, as a program that ignores errors would.
 *
 *     load_modules ROUNDS FILE...
 */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/gpu.h"

int main(int count, char **arguments)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    long rounds = count > 2 ? strtol(arguments[1], NULL, 10) : 0;
    CUcontext context = NULL;

    if (!driver || rounds < 1 || DRIVER_CALL(driver, cuInit, 0) != CUDA_SUCCESS ||
        DRIVER_CALL(driver, cuDevicePrimaryCtxRetain, &context, 0) != CUDA_SUCCESS ||
        DRIVER_CALL(driver, cuCtxSetCurrent, context) != CUDA_SUCCESS) {
        fputs("load_modules: wrong arguments, or the driver did not start\n", stderr);
        return 99;
    }
    while (rounds-- > 0) {
        for (int i = 2; i < count; i++) {
            CUmodule module = NULL;
            CUresult result = DRIVER_CALL(driver, cuModuleLoad, &module, arguments[i]);

            if (result == CUDA_SUCCESS)
                result = DRIVER_CALL(driver, cuModuleUnload, module);
            if (result != CUDA_SUCCESS)
                printf("loading %s gave CUDA error %d\n", arguments[i], (int)result);
        }
    }
    return 0;
}
