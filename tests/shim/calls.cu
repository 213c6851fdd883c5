// A kernel for the real patcher, with the same parameters as those in kernels.cu.

// Adds up `value`, `times` over.
__device__ __noinline__ int repeat(int value, int times)
{
    return times < 2 ? value * times : repeat(value, times / 2) + repeat(value, times - times / 2);
}

extern "C" __global__ void scale(int *value, char factor)
{
    *value = repeat(*value, factor);
}
