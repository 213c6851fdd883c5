// Compiled twice, with and without -DOTHER, and linked, so that two variables are named `$str`.
#ifdef OTHER
__device__ const char *text(int index)
{
    return "other" + index;
}
__device__ __noinline__ void *take(int size)
{
    return malloc(size);
}
#else
__device__ const char *text(int index);
__device__ void *take(int size);
__device__ void *kept;

extern "C" __global__ void reads(char *out, int index)
{
    *out = *text(index) + "own"[index];
}
extern "C" __global__ void calls(void **out, int size)
{
    *out = take(size);
}
extern "C" __global__ void keeps()
{
    kept = __nv_aligned_device_malloc(4, 64);
}
extern "C" __global__ void frees(void **piece)
{
    free(*piece), *piece = nullptr;
}
#endif
