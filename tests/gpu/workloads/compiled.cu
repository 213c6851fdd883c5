// A kernel whose code depends on the compiler's flags: it wants many registers, and it divides.
// The program prints a hash of the results, and then the kernel's best time in microseconds.
#include <algorithm>
#include <cstdio>
#include <vector>

constexpr int width = 64;

extern "C" __global__ void relax(double *cells, int rounds)
{
    double *mine = cells + blockIdx.x * blockDim.x + threadIdx.x;
    int stride = gridDim.x * blockDim.x;
    double row[width];

#pragma unroll
    for (int i = 0; i < width; i++)
        row[i] = mine[i * stride] + threadIdx.x + i;
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < width; i++)
            row[i] = row[i] * 0.25 + row[(i + 7) % width] * 0.75;
        row[0] /= row[1] + 1;
    }
#pragma unroll
    for (int i = 0; i < width; i++)
        mine[i * stride] = row[i];
}

int main()
{
    const int blocks = 1056, threads = 128;
    std::vector<unsigned long long> results(blocks * threads * width);
    size_t size = results.size() * sizeof(double);
    unsigned long long hash = 0;
    float best = 1e9;
    double *cells;
    cudaEvent_t start, stop;

    cudaMalloc(&cells, size);
    cudaMemset(cells, 0, size);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    for (int i = 0; i < 30; i++) {
        float milliseconds;

        cudaEventRecord(start);
        relax<<<blocks, threads>>>(cells, 2000);
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&milliseconds, start, stop);
        best = std::min(best, milliseconds);
    }
    cudaMemcpy(results.data(), cells, size, cudaMemcpyDeviceToHost);
    for (unsigned long long result : results)
        hash = hash * 31 + result;
    printf("%llx %.0f\n", hash, best * 1000);
    return cudaGetLastError();
}
