// Offers device functions to another module's kernel.
#include "plugin.cuh"

#include <cstdio>

// Four bytes, so that the list of exports has to be aligned behind them.
__constant__ unsigned bias = 5;

extern "C" {

__device__ Op volatile callback;
__device__ volatile unsigned frame_words = 48;

__device__ __noinline__ unsigned triple(unsigned x)
{
    return x * 3 + 1;
}

// Its return goes through the stack, and it calls back into the other module.
__device__ __noinline__ unsigned nested(unsigned x)
{
    return x % 4 ? nested(x - 1) * 3 + x : callback(x) ^ 1;
}

// Moves each address of nearby code in its frame, and so its return address, on by an instruction.
__device__ __noinline__ unsigned smash(unsigned x)
{
    volatile unsigned buffer[32] = {};
    unsigned words = frame_words;
    unsigned long long code = (unsigned long long)triple;

    x = callback(x);
#pragma unroll 1
    for (unsigned i = 0; i < words; i++) {
        if (buffer[i + 1] == code >> 32 && buffer[i] - (unsigned)code + (1 << 20) < 1 << 21)
            buffer[i] += 16;
    }
    return x;
}

__device__ __noinline__ unsigned widened(unsigned x, unsigned long long unused)
{
    return x + 7;
}

__device__ __noinline__ unsigned chatty(unsigned x)
{
    return printf("%u\n", x);
}

__device__ void *offered[] = {(void *)triple, (void *)nested, (void *)smash, (void *)widened,
                              (void *)chatty};

__global__ void self_test(Job *job, char which)
{
    job->results[threadIdx.x] = ((Op)offered[which])(threadIdx.x) + bias;
}
}
