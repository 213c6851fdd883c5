// Calls whatever function it is given.
#include "plugin.cuh"

extern "C" {

__device__ __noinline__ unsigned plus(unsigned x)
{
    return x + 2;
}

__device__ Op offered[] = {plus};

// With `mixed`, the odd threads call this module's own function.
__global__ void apply(Job *job, char mixed)
{
    volatile unsigned room[32]; // for a callee that reads past its frame

    room[threadIdx.x % 32] = threadIdx.x;
    job->results[threadIdx.x] =
        (mixed && threadIdx.x % 2 ? offered[0] : job->op)(room[threadIdx.x % 32]);
}
}
