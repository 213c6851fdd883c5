// Calls whose pointers never leave registers, among other functions whose address is taken.
__device__ __noinline__ int increment(int x)
{
    return x + 1;
}

__device__ __noinline__ int triple(int x)
{
    return x * 3;
}

__device__ __noinline__ int negate(int x)
{
    return -x;
}

__device__ int (*other)(int) = negate;

extern "C" __global__ void choose(int *values)
{
    values[0] = (values[threadIdx.x] ? increment : triple)(values[1]);
}

extern "C" __global__ void load(int *values)
{
    values[0] = other(values[1]);
}
