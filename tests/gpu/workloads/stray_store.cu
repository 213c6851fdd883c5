// A kernel without a single site, whose store misses its buffer. The comment marks the line.
#include <cuda_runtime.h>

__global__ void stray(int *data, const int *index)
{
    data[0] = 1;
    data[*index] = 2; // the bug
    data[1] = 3;
}

int main()
{
    const int far = 1 << 28;
    int *memory = nullptr;

    cudaMalloc(&memory, 4 * sizeof(int));
    cudaMemcpy(memory + 3, &far, sizeof(far), cudaMemcpyHostToDevice);
    stray<<<1, 1>>>(memory, memory + 3);
    return cudaDeviceSynchronize() != cudaSuccess;
}
