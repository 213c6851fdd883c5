// Features of the runtime that depend on how a module is loaded. It prints what each one gave.
// Link it with a second copy, built with -DOTHER_GPU for a GPU that is not there.
#include <cstdio>
#include <thread>
#include <vector>

void launch_for_other_gpu();

#ifdef OTHER_GPU

__global__ void for_other_gpu()
{
}

void launch_for_other_gpu()
{
    for_other_gpu<<<1, 1>>>();
}

#else

__constant__ int base;
__device__ int never_used_by_a_kernel = 11;
__managed__ int totals[8];

namespace
{

__device__ __noinline__ int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void accumulate(int slot, int n)
{
    atomicAdd(&totals[slot], base + fibonacci(n));
}

__global__ void use_system_calls(int n)
{
    int *heap = static_cast<int *>(malloc(sizeof(int)));

    *heap = fibonacci(n);
    printf("from the device: %d\n", *heap);
    free(heap);
}

#ifdef __CUDACC_RDC__
__global__ void launch_from_device()
{
    accumulate<<<1, 2>>>(0, 9);
}
#endif

} // namespace

int main()
{
    int value = 5;
    std::vector<std::thread> threads;

    cudaMemcpyToSymbol(base, &value, sizeof(value));
    cudaMemcpyFromSymbol(&value, never_used_by_a_kernel, sizeof(value));
    printf("symbol: %d\n", value);
    for (int slot = 0; slot < 8; slot++)
        threads.emplace_back([slot] {
            for (int i = 0; i < 50; i++)
                accumulate<<<2, 32, 0, cudaStreamPerThread>>>(slot, slot + 3);
            cudaStreamSynchronize(cudaStreamPerThread);
        });
    for (std::thread &thread : threads)
        thread.join();
    use_system_calls<<<1, 1>>>(10);
#ifdef __CUDACC_RDC__
    launch_from_device<<<1, 1>>>();
#endif
    printf("status: %d\n", cudaDeviceSynchronize());
    for (int total : totals)
        printf("total: %d\n", total);
    launch_for_other_gpu();
    printf("other GPU: %d\n", cudaGetLastError());
}

#endif
