// Correct kernels that leave a patch little or no room. Each prints a hash of its results.
#include "crowd.cuh"

#include <cooperative_groups.h>

// Each kernel has a copy of its own, so that one kernel's limits do not bind another's.
template <int COPY> __device__ __noinline__ unsigned recurse(unsigned depth, unsigned x)
{
    return depth ? recurse<COPY>(depth - 1, x * 3 + COPY) * 5 + x : x;
}

__device__ unsigned fixed_results[BLOCKS * THREADS];

extern "C" __global__ void no_parameters()
{
    fixed_results[thread_index()] = recurse<0>(20, thread_index());
}

template <size_t BYTES> struct Padding {
    unsigned words[(BYTES - sizeof(void *)) / sizeof(unsigned)];
};

#define WITH_PARAMETERS(bytes)                                                                     \
    extern "C" __global__ void parameters_##bytes(unsigned *out,                                   \
                                                  const __grid_constant__ Padding<bytes> padding)  \
    {                                                                                              \
        out[thread_index()] =                                                                      \
            recurse<bytes>(20, thread_index() + padding.words[sizeof(padding) / 4 - 1]);           \
    }

WITH_PARAMETERS(4096) // the limit before CUDA 12.1
WITH_PARAMETERS(4352) // the most that the short form of parameter record describes
WITH_PARAMETERS(8192)
WITH_PARAMETERS(32764) // the limit

template <int COUNT, int COPY> __device__ __forceinline__ void crowd(unsigned *out)
{
    crowd<COUNT>(out, [](unsigned x) {
        return COPY ? recurse<COPY>(20, x) : (unsigned)(1e-38f / x * 1e38f);
    });
}

extern "C" __global__ void all_registers(unsigned *out)
{
    crowd<300, 1>(out);
}

extern "C" __global__ void __launch_bounds__(256, 4) launch_bounds(unsigned *out)
{
    crowd<90, 2>(out);
}

// One register more, and a block of 1,024 threads would no longer fit.
extern "C" __global__ void __launch_bounds__(1024) largest_block(unsigned *out)
{
    crowd<90, 3>(out);
}

extern "C" __global__ void __launch_bounds__(256, 2) register_pool(unsigned *out)
{
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        crowd<8, 0>(out);
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 200;");
        crowd<150, 0>(out);
    }
#else
    crowd<8, 0>(out);
#endif
}

extern "C" __global__ void whole_grid(unsigned *out)
{
    unsigned x = recurse<4>(20, thread_index() % 1024);

    cooperative_groups::this_grid().sync();
    if (blockIdx.x < BLOCKS)
        out[thread_index()] = x;
}

template <size_t BYTES> Padding<BYTES> padding()
{
    Padding<BYTES> value = {};

    value.words[sizeof(value) / 4 - 1] = BYTES;
    return value;
}

int main()
{
    void *fixed;
    cudaDeviceProp device;

    CHECK(cudaGetDeviceProperties(&device, 0));
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
    no_parameters<<<BLOCKS, THREADS>>>();
    CHECK(cudaGetSymbolAddress(&fixed, fixed_results));
    print_hash("no_parameters", fixed, BLOCKS * THREADS);
    RUN(parameters_4096, BLOCKS, THREADS, padding<4096>());
    RUN(parameters_4352, BLOCKS, THREADS, padding<4352>());
    RUN(parameters_8192, BLOCKS, THREADS, padding<8192>());
    RUN(parameters_32764, BLOCKS, THREADS, padding<32764>());
    RUN(all_registers, BLOCKS, 256);
    RUN(launch_bounds, BLOCKS, 256);
    RUN(largest_block, BLOCKS, 1024);
    RUN(register_pool, BLOCKS, 256);

    // As many blocks as the GPU can hold, so that any loss of occupancy fails the launch.
    unsigned *out = results();
    void *arguments[] = {&out};

    CHECK(cudaLaunchCooperativeKernel(
        (void *)whole_grid, device.multiProcessorCount * (device.maxThreadsPerMultiProcessor / 256),
        256, arguments));
    print_hash("whole_grid", out);
}
