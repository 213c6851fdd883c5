// The two calls that nvcc 13 launches through, for a runtime that predates them.
#include <cuda_runtime_api.h>

#define LOCAL extern "C" __attribute__((visibility("hidden")))

LOCAL cudaError_t __cudaGetKernel(const void **kernel, const void *function)
{
    *kernel = function;
    return cudaSuccess;
}

LOCAL cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                     size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
