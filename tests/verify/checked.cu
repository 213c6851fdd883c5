// Kernels with each kind of test, capture and stub that checks on memory have.
__device__ int counter;
__constant__ int factor;

extern "C" __global__ void from_parameters(int *out, const int *in, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;

    if (i < count) {
        out[i] = in[i] * factor;
        out[i + 64] = in[i + 32];
    }
    atomicAdd(&counter + count, 1);
}

extern "C" __global__ void from_memory(int **rows, int *first, int *second, int count)
{
    int *row = rows[threadIdx.x];
    int *either = count > 7 ? first : second;

#pragma unroll 1
    for (int i = 0; i < count; i++) {
        row[i] = i;
        either[i] = row[i + 3];
    }
}

extern "C" __global__ void narrow(int *out, int index, int other)
{
    extern __shared__ int tile[];
    int own[16] = {};

    tile[index] = other;
    own[index] = other;
    __syncthreads();
    *out = tile[other] + own[other];
}
