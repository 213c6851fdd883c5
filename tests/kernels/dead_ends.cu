// Returns that no run reaches, and on sm_80 the metadata of an emulated barrier.
#include <cuda/barrier>
#include <cuda/std/__exception/terminate.h>

__device__ unsigned total(const unsigned *tree, unsigned node)
{
    return node ? tree[node] + total(tree, tree[node + 1]) * 3 + total(tree, tree[node + 2]) : 0;
}

__device__ unsigned (*exported)(const unsigned *, unsigned) = total;

// It takes a function's address, so it holds a copy that it never calls.
extern "C" __global__ void publish(unsigned (**slot)(const unsigned *, unsigned))
{
    *slot = total;
}

extern "C" __global__ void meet(unsigned *values)
{
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;

    if (threadIdx.x == 0)
        init(&barrier, blockDim.x);
    __syncthreads();
    barrier.arrive_and_wait();
    values[0] = (unsigned)(1.0f / values[1]);
}

extern "C" __global__ void consume(unsigned *values)
{
    if (values[0])
        cuda::std::terminate();
    values[1] = exported(values, 2);
}
