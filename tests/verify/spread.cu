// Kernels whose tests lie among their own instructions, share verdicts, or are made twice.
extern __shared__ float tile[];

extern "C" __global__ void gathered(int first, int second, int third)
{
    volatile float *a = tile + first * threadIdx.x, *b = a + second, *c = b + third;

    while (*a + *b + *c < 1)
        __syncthreads();
}

extern "C" __global__ void staged(float value, int first, int second)
{
    float *a = tile + first * threadIdx.x, *b = tile + second * threadIdx.x;

    for (int k = 0; k < 8; k++)
        value = value * value + 1;
    *a = value;
    *b = value;
}

extern "C" __global__ void batched(int *data, bool is_table, long index)
{
    if (is_table)
        data = ((int **)data)[blockIdx.x];
    data[index] = 1;
    data[index + 2] = 2;
}

extern "C" __global__ void crossed(float limit, int step)
{
    float *place = tile + step * threadIdx.x;

#pragma unroll 1
    for (float value = 0; value < limit; value++) {
        __syncthreads();
        *place = value * value > limit ? value : step;
    }
}

// The compiler makes most of these guards at once, with R2P.
extern "C" __global__ void masked(int first, int step, int mask)
{
    extern __shared__ int members[];

#pragma unroll 1
    for (int round = 0; round <= mask >> 8; round++) {
        __syncthreads();
        for (int i = 0; i < 5; i++) {
            if (mask >> i & 1)
                static_cast<volatile int *>(members)[first + i * step] = round;
        }
    }
}
