// A module with returns and one indirect call. Tests overwrite the stamp to get more modules.

__device__ char stamp[] = "STAMP-00000000";

#ifdef NO_SURFACE

__global__ void dispatch(int *values)
{
    values[threadIdx.x] += stamp[threadIdx.x];
}

#else

namespace steps
{
__device__ __noinline__ int twice(int value)
{
    return 2 * value;
}

__device__ __noinline__ int square(int value)
{
    return value * value;
}

__device__ __noinline__ int negate(int value)
{
    return -value;
}
} // namespace steps

__device__ int (*table[])(int) = {steps::twice, steps::square, steps::negate};

__global__ void dispatch(int *values)
{
    values[threadIdx.x] = table[values[threadIdx.x]](stamp[threadIdx.x]);
}

#endif
