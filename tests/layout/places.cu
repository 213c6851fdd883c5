// Each kind of instruction that depends on its place, in as little code as will hold them.
#include <cstdio>

typedef float (*step)(const float *, int);

#ifdef __CUDACC_RDC__
__device__ float elsewhere(const float *data, int index);
#else
#include "elsewhere.cu"
#endif

__device__ __forceinline__ float square(const float *data, int index)
{
    return data[index] * data[index];
}

__device__ __noinline__ float descend(const float *data, int depth)
{
    return depth < 2 ? square(data, depth) : descend(data, depth - 1) * descend(data, depth - 2);
}

__device__ step steps[] = {descend, elsewhere};

__device__ __noinline__ float choose(const float *data, unsigned which)
{
    float value = 0;

    asm volatile("{ cases: .branchtargets first, second; brx.idx %1, cases;"
                 "first: ld.f32 %0, [%2]; bra done;"
                 "second: ld.f32 %0, [%2+64]; done: }"
                 : "=f"(value)
                 : "r"(which & 1), "l"(data));
    return value;
}

extern "C" __global__ void places(float *data, int count, unsigned lanes)
{
    __shared__ float tile[64];
    float sum = steps[count & 1](data, count) + descend(data, 3) + choose(data, lanes);

    tile[threadIdx.x] = sum;
    __syncthreads();
#pragma unroll 4
    for (int i = 0; i < count; i++)
        sum = sum * tile[i] + square(data, i) * sum;
    if (sum > 1)
        sum += __shfl_xor_sync(lanes, sum, 1);
    if (sum < 0)
        printf("%d\n", count);
    data[threadIdx.x] = sum;
}

extern "C" __global__ void product(float *out, const float *left, const float *right, int count)
{
    float sums[4][4] = {};

#pragma unroll 1
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < 16; i++)
            sums[i / 4][i % 4] += left[4 * k + i / 4] * right[4 * k + i % 4];
    }
    for (int i = 0; i < 16; i++)
        out[i * count] = sums[i / 4][i % 4];
}
