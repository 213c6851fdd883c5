// Stores whose guard or loop ends at the last word of static shared memory, or one word later.
//
// Usage: guards twin|bug CASE
#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int WORDS = 256, THREADS = 32;

enum Case {
    GUARD,
    MINIMUM,
    LOOP,
    STEPS,
    CASE_COUNT
};

// The compiler cannot see that this may leave the array.
__device__ void store(int *array, int index)
{
    asm volatile(
        "st.shared.u32 [%0], 1;" ::"r"(unsigned(__cvta_generic_to_shared(array)) + 4 * index));
}

template <Case which, int excess> __global__ void __launch_bounds__(THREADS) fill(unsigned first)
{
    __shared__ int array[WORDS];
    unsigned index = first + threadIdx.x;

    if (which == GUARD && index < WORDS + excess)
        store(array, index);
    if (which == MINIMUM)
        store(array, min(index, WORDS - 1 + excess));
#pragma unroll 1
    for (int i = threadIdx.x; which == LOOP && i < WORDS + excess; i += THREADS)
        store(array, i);
#pragma unroll 1
    for (int i = 0, at = excess; which == STEPS && i != WORDS / THREADS; i++, at += THREADS)
        store(array, at + threadIdx.x);
}

template <int excess> void launch(int which)
{
    void (*const kernels[])(unsigned) = {fill<GUARD, excess>, fill<MINIMUM, excess>,
                                         fill<LOOP, excess>, fill<STEPS, excess>};

    kernels[which % CASE_COUNT]<<<1, THREADS>>>(WORDS - 8);
}

int main(int, char **arguments)
{
    (strcmp(arguments[1], "bug") ? launch<0> : launch<1>)(atoi(arguments[2]));
    return cudaDeviceSynchronize() != cudaSuccess;
}
