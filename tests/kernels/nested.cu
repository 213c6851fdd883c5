// A kernel that the device launches, where no host call can add a parameter. Needs -rdc.
#include "harness.cuh"

__device__ __noinline__ unsigned collatz(unsigned x, unsigned depth)
{
    return depth == 0 ? x
           : x % 2    ? collatz(3 * x + 1, depth - 1) * 3
                      : collatz(x / 2, depth - 1) ^ x;
}

extern "C" __global__ void child(unsigned *out, float scale)
{
    out[thread_index()] = collatz(thread_index() + 1, 12) + (unsigned)(threadIdx.x / scale);
}

extern "C" __global__ void parent(unsigned *out)
{
    child<<<2, THREADS>>>(out + 1024 * (threadIdx.x + 1), 0.5f);
    out[threadIdx.x] = collatz(threadIdx.x + 7, 12);
}

int main()
{
    RUN(parent, 1, 4);
}
