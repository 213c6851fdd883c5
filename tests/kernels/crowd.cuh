// Uses up a kernel's registers.
#pragma once

#include "harness.cuh"

// Keeps `COUNT` values live across each of three calls of `step`.
template <int COUNT, typename Step> __device__ __forceinline__ void crowd(unsigned *out, Step step)
{
    unsigned live[COUNT];

#pragma unroll
    for (int i = 0; i < COUNT; i++)
        live[i] = out[RESULT_WORDS - 1 - i] + thread_index() * i;
#pragma unroll 1
    for (int round = 0; round < 3; round++) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            live[i] = live[i] * live[(i + 1) % COUNT] + round;
        live[0] += step(live[1]);
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        out[thread_index()] += live[i];
}

// The same with vectors. They take the lowest registers, and leave `step` only high ones.
template <int COUNT, typename Step>
__device__ __forceinline__ void crowd_in_fours(unsigned *out, Step step)
{
    uint4 *vectors = reinterpret_cast<uint4 *>(out) + blockIdx.x * 128 + threadIdx.x;
    uint4 live[COUNT];

#pragma unroll
    for (int i = 0; i < COUNT; i++)
        live[i] = vectors[1024 * i + 1024];
#pragma unroll 1
    for (unsigned round = 1; round < 4; round++) {
        live[0].x = step(round + threadIdx.x);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            vectors[1024 * i + 1024 * (round & 1)] = live[i];
    }
}
