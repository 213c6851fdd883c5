// What correct programs do that looks like a bug, or that only the compiler writes.
#pragma once

#include <alloca.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include "origins.cuh"
#include "spaces.cuh"

__global__ void from_the_end(int *end)
{
    end[-1 - (int)threadIdx.x] += 1;
}

__global__ void from_the_loaded_end(int *const *end)
{
    (*end)[-1 - (int)threadIdx.x] += 1;
}

__global__ void from_one(int *before_start)
{
    before_start[threadIdx.x + 1] += 1;
}

__global__ void optional(int *data, int *maybe, int *stale, bool uses_stale)
{
    if (maybe)
        maybe[threadIdx.x] = 1;
    if (uses_stale)
        stale[threadIdx.x] = 1;
    data[threadIdx.x] = 2;
}

__global__ void last_half(unsigned short *data, int index)
{
    keep(atomicCAS(data + index, data[index], 9));
    atomicAdd((__half *)data + index, __float2half(1));
}

__global__ void on_the_heap(int count)
{
    volatile int *words = (int *)malloc(count * sizeof(int));

    for (int i = 0; i < count; i++)
        words[i] = i * threadIdx.x;
    keep(words[count - 1]);
    free((void *)words);
}

__global__ void printing(int value)
{
    keep(printf("%.0s%.0d", "", value));
}

__global__ void growing_stack(int *const *table, long size)
{
    int *data = *table;
    char *bytes = (char *)alloca(size);

    fill(bytes, size);
    data[size] = 7;
    keep_all(bytes, size);
}

__device__ __noinline__ void fill_for_caller(char *bytes, long size)
{
    fill(bytes, size);
}

__global__ void callers_frame(int *data, long size)
{
    char array[LOCAL_BYTES];

    fill_for_caller(array, size);
    fill_for_caller(dynamic, size);
    fill_for_caller((char *)data, size);
    keep_all(array, size);
    keep_all(dynamic, size);
}

__global__ void parameter_by_address(const __grid_constant__ View view)
{
    const char *volatile bytes = &view.tag;

    keep(*bytes);
}

__constant__ int constants[4] = {1, 2, 3, 4};

__global__ void constant_by_address(int index)
{
    const int *volatile words = constants;

    keep(words[index] + "literal"[index]);
}

// The last `skipped` bytes are not read, and become zeros.
__global__ void copy_ahead(const int *data, long size, long offset, long index, int skipped)
{
    __pipeline_memcpy_async(dynamic + offset, data + index, 16, skipped);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    keep_all(dynamic + offset, size - offset);
}

template <int COPY> __global__ void copy_in(const int *data, long offset, long index)
{
    __pipeline_memcpy_async(dynamic + offset, data + index, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    keep(dynamic[offset]);
}

__global__ void matrix_tile(float *out)
{
    using namespace nvcuda::wmma;
    __shared__ __align__(32) __half tile[256];
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;

    for (int i = threadIdx.x; i < 256; i += 32)
        tile[i] = __float2half(i % 5);
    __syncwarp();
    load_matrix_sync(a, tile, 16);
    load_matrix_sync(b, tile, 16);
    fill_fragment(c, 0);
    mma_sync(c, a, b, c);
    store_matrix_sync(out, c, 16, mem_row_major);
}

inline void add_idioms(Cases &cases)
{
    const Cases correct = {
        {"a pointer one past the end",
         [](Trial &t) { t.launch(from_the_end, 1, 32, 0, t.data() + WORDS); }},
        {"a loaded pointer one past the end",
         [](Trial &t) {
             t.launch(from_the_loaded_end, 1, 32, 0, t.holding<int *>({t.data() + WORDS}));
         }},
        {"a pointer before the start",
         [](Trial &t) { t.launch(from_one, 1, 32, 0, t.data() - 1); }},
        {"null and freed pointers that are not used",
         [](Trial &t) {
             int *data = t.data(), *stale = t.holding<int>({0});

             cudaFree(stale);
             t.launch(optional, 1, 32, 0, data, nullptr, stale, false);
         }},
        {"16-bit atomics on an odd last element",
         [](Trial &t) { t.once(last_half, t.data<unsigned short>(10), 4); }},
        {"the device's heap", [](Trial &t) { t.launch(on_the_heap, 1, 32, 0, 9); }},
        {"printf", [](Trial &t) { t.launch(printing, 1, 2, 0, 0); }},
        {"alloca", [](Trial &t) { t.once(growing_stack, t.holding<int *>({t.data()}), 200L); }},
        {"one function for three spaces",
         [](Trial &t) { t.launch(callers_frame, 1, 1, LOCAL_BYTES, t.data(), LOCAL_BYTES); }},
        {"a parameter read by its address",
         [](Trial &t) { t.once(parameter_by_address, View{5}); }},
        {"a constant read by its address", [](Trial &t) { t.once(constant_by_address, 3); }},
        {"an asynchronous copy of no bytes",
         [](Trial &t) { t.launch(copy_ahead, 1, 1, EDGE, t.data(), EDGE, EDGE - 16, WORDS, 16); }},
        {"an asynchronous copy of the last four bytes",
         [](Trial &t) { t.launch(copy_ahead, 1, 1, EDGE, t.data(20), EDGE, EDGE - 16, 4, 12); }},
        {"a matrix tile", [](Trial &t) { t.launch(matrix_tile, 1, 32, 0, t.data<float>(1024)); }},
    };

    for (const Case &each : correct)
        cases.push_back({each.name, each.run, false});
#ifndef __CUDACC_DEBUG__ // where all copies are in one function, and so reported once
    cases.push_back({"an asynchronous copy past shared", [](Trial &t) {
                         long size = EDGE - t.bug;

                         t.expect<store_16>("shared");
                         t.launch(copy_in<0>, 1, 1, size, t.data(), EDGE - 16, 0);
                     }});
    cases.push_back({"an asynchronous copy from past global", [](Trial &t) {
                         int *data = t.data(EDGE - t.bug);

                         t.expect_at<load_16>(EDGE - 16);
                         t.launch(copy_in<1>, 1, 1, EDGE, data, 0, EDGE / 4 - 4);
                     }});
#endif
}
