// One of three loads misses its buffer. Each follows a store, whose check moves it.
#include <cstring>

// A pointer that is passed would get a shadow, and the sanitizer allows no store below the stack.
__device__ int calls[2];

__device__ __noinline__ int fetch(volatile int *data, int index)
{
    calls[data[0]] = 1;
    return data[index]; // callee
}

__global__ void stray(volatile int *data, int head, int callee, int tail)
{
    data[0] = 1;

    int sum = data[head]; // head

#pragma unroll
    for (int i = 0; i < 16; i++)
        sum = sum * sum + data[i];
    sum += fetch(data, callee);
    data[2] = sum;
    data[3] = data[tail]; // tail
}

int main(int count, char **words)
{
    auto index = [&](const char *place) {
        return count > 1 && !strcmp(words[1], place) ? 1 << 28 : 0;
    };
    int *memory = nullptr;

    cudaMalloc(&memory, 16 * sizeof(int));
    stray<<<1, 1>>>(memory, index("head"), index("callee"), index("tail"));
    return cudaDeviceSynchronize() != cudaSuccess;
}
