// Each kernel's last store has an address of a known origin. The call gives each a site.
__device__ __noinline__ void linger()
{
    __nanosleep(1);
}

extern "C" __global__ void plain(int *first, int *second)
{
    linger();
    *second = 1;
}

extern "C" __global__ void indexed(int *first, int *second)
{
    linger();
    second[threadIdx.x] = 1;
}

extern "C" __global__ void walked(int *first, volatile int *second)
{
    linger();
#pragma unroll 1
    for (; *second; second += 5)
        *second = 0;
}

extern "C" __global__ void either(int *first, int *second)
{
    linger();
    *(threadIdx.x % 3 ? first : second) = 1;
}

extern "C" __global__ void loaded(int **first)
{
    linger();
    __stcg(first[0] + threadIdx.x, 1);
}

extern "C" __global__ void mangled(int *first)
{
    linger();
    __stcg(reinterpret_cast<int *>(reinterpret_cast<size_t>(first) ^ threadIdx.x), 1);
}
