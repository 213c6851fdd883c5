// Correct kernels of the kinds that real packages ship, whose checks get few new registers or none.
#include "crowd.cuh"

template <int COPY> __device__ __noinline__ unsigned branch_out(unsigned depth, unsigned x)
{
    if (depth == 0)
        return x;
    if (x % 4)
        return branch_out<COPY>(depth - 1, x * 3 + COPY) * 5 + x;
    return branch_out<COPY>(depth - 1, x / 4 + 1) ^ x;
}

// Deep enough to spill a path, with room for the two registers of a compact one and no more.
#define RECURSIVE(ceiling, values)                                                                 \
    extern "C" __global__ void __maxnreg__(ceiling) recursive_##ceiling(unsigned *out)             \
    {                                                                                              \
        crowd<values>(out, [](unsigned x) { return branch_out<values>(70, x); });                  \
    }

RECURSIVE(70, 30)
RECURSIVE(94, 42)

__device__ __noinline__ unsigned scramble(unsigned x)
{
    return x * 0x9e3779b1 >> 7;
}

// Its own call makes it save its return address.
__device__ __noinline__ unsigned shared_by_kernels(unsigned x)
{
    return scramble(x) + scramble(x + 1);
}

#define AT_ITS_CEILING(name, number)                                                               \
    extern "C" __global__ void __maxnreg__(40) name(unsigned *out)                                 \
    {                                                                                              \
        crowd<48>(out, [](unsigned x) { return shared_by_kernels(x + number); });                  \
    }

AT_ITS_CEILING(first_sharer, 1)
AT_ITS_CEILING(second_sharer, 2)
AT_ITS_CEILING(third_sharer, 3)

// The return address of the division's slow path lies above the kernel's declared registers.
extern "C" __global__ void __launch_bounds__(384, 1) grown_pool(unsigned *out)
{
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
    if (threadIdx.x >= 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        return;
    }
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    crowd_in_fours<48>(out, [](unsigned x) { return __float_as_uint(1e-38f / x); });
#else
    out[thread_index()] = 1;
#endif
}

// No function of the program has this type, and the pointer is always null.
extern "C" __global__ void unused_callback(unsigned *out, double (*callback)(double, short))
{
    out[thread_index()] = callback ? callback(thread_index(), 2) : thread_index();
}

int main()
{
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 8192));
    RUN(recursive_70, BLOCKS, 896);
    RUN(recursive_94, BLOCKS, 640);
    RUN(first_sharer, BLOCKS, THREADS);
    RUN(second_sharer, BLOCKS, THREADS);
    RUN(third_sharer, BLOCKS, THREADS);
    RUN(grown_pool, 8, 384);
    RUN(unused_callback, BLOCKS, THREADS, nullptr);
}
