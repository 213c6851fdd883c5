// Accesses in each space, a copy that is in two, a variable, and a pointer inside a structure.

#include <cuda_pipeline.h>

__device__ int totals[64];

struct Job {
    int count;
    int *out;
};

__global__ void gather(const int *in, Job job)
{
    __shared__ int tile[256];

    __pipeline_memcpy_async(&tile[in[threadIdx.x]], &in[job.count], sizeof(int));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    job.out[threadIdx.x] = tile[job.count];         // the result
    atomicAdd(&totals[job.count + threadIdx.x], 1); // the total
}

#ifdef TWO_KERNELS
__global__ void count(int *counts)
{
    __syncthreads();
    atomicMax(&counts[threadIdx.x], counts[0]); // the count
}
#endif
