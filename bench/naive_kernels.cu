// Textbook kernels in the manner of PolyBench: one thread for each result, no tiling, and sums that
// are kept in global memory. Each function runs one step on square matrices of side `n`.
#include <cuda_runtime.h>

namespace
{

constexpr int TILE = 32;
const dim3 PATCH(TILE, 8);

dim3 patches(int n)
{
    return dim3((n + PATCH.x - 1) / PATCH.x, (n + PATCH.y - 1) / PATCH.y);
}

int strips(int n)
{
    return (n + 255) / 256;
}

__device__ int column()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ int row()
{
    return blockIdx.y * blockDim.y + threadIdx.y;
}

__device__ bool is_inner(int i, int j, int n)
{
    return i > 0 && j > 0 && i < n - 1 && j < n - 1;
}

__global__ void product(const float *a, const float *b, float *c, int n)
{
    int i = row(), j = column();

    if (i >= n || j >= n)
        return;
    c[i * n + j] *= 0.5f;
    for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}

__global__ void times_vector(const float *a, const float *x, float *y, int n)
{
    int i = column();

    if (i >= n)
        return;
    y[i] = 0;
    for (int j = 0; j < n; j++)
        y[i] += a[i * n + j] * x[j];
}

__global__ void transposed_times_vector(const float *a, const float *x, float *y, int n)
{
    int j = column();

    if (j >= n)
        return;
    y[j] = 0;
    for (int i = 0; i < n; i++)
        y[j] += a[i * n + j] * x[i];
}

__global__ void convolve(const float *in, float *out, int n)
{
    int i = row(), j = column();
    float sum = 0;

    if (!is_inner(i, j, n))
        return;
    for (int down = -1; down <= 1; down++)
        for (int across = -1; across <= 1; across++)
            sum += (0.1f * down + 0.2f * across + 0.3f) * in[(i + down) * n + j + across];
    out[i * n + j] = sum;
}

__global__ void electric_field(float *ex, float *ey, const float *hz, int n)
{
    int i = row(), j = column();

    if (!is_inner(i, j, n))
        return;
    ex[i * n + j] -= 0.5f * (hz[i * n + j] - hz[i * n + j - 1]);
    ey[i * n + j] -= 0.5f * (hz[i * n + j] - hz[(i - 1) * n + j]);
}

__global__ void magnetic_field(const float *ex, const float *ey, float *hz, int n)
{
    int i = row(), j = column(), at = i * n + j;

    if (is_inner(i, j, n))
        hz[at] -= 0.7f * (ex[at + 1] - ex[at] + ey[at + n] - ey[at]);
}

__global__ void transpose(const float *in, float *out, int n)
{
    __shared__ float tile[TILE][TILE + 1];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;

    for (int y = threadIdx.y; y < TILE; y += blockDim.y)
        tile[y][x] = in[(top + y) * n + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += blockDim.y)
        out[(left + y) * n + top + x] = tile[x][y];
}

} // namespace

extern "C" int gemm(float *a, float *b, float *c, int n)
{
    product<<<patches(n), PATCH>>>(a, b, c, n);
    return cudaGetLastError();
}

extern "C" int atax(float *a, float *b, float *c, int n)
{
    times_vector<<<strips(n), 256>>>(a, b, c, n);
    transposed_times_vector<<<strips(n), 256>>>(a, c, c + n, n);
    return cudaGetLastError();
}

extern "C" int convolution(float *a, float *b, float *, int n)
{
    convolve<<<patches(n), PATCH>>>(a, b, n);
    return cudaGetLastError();
}

extern "C" int fdtd(float *a, float *b, float *c, int n)
{
    electric_field<<<patches(n), PATCH>>>(a, b, c, n);
    magnetic_field<<<patches(n), PATCH>>>(a, b, c, n);
    return cudaGetLastError();
}

// `n` is a multiple of TILE.
extern "C" int transposition(float *a, float *b, float *, int n)
{
    transpose<<<dim3(n / TILE, n / TILE), PATCH>>>(a, b, n);
    return cudaGetLastError();
}
