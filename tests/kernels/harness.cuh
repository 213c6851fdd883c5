// Host-side helpers for the test programs.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cudaError_t status = (call);                                                               \
        if (status != cudaSuccess) {                                                               \
            printf("%s: %s\n", #call, cudaGetErrorName(status));                                   \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

constexpr unsigned BLOCKS = 24;
constexpr unsigned THREADS = 96;
constexpr unsigned RESULT_WORDS = 1 << 18;

inline __device__ unsigned thread_index()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// Zeroed device memory for a kernel's results.
inline unsigned *results()
{
    static unsigned *words;

    if (!words)
        CHECK(cudaMalloc(&words, RESULT_WORDS * sizeof(unsigned)));
    CHECK(cudaMemset(words, 0, RESULT_WORDS * sizeof(unsigned)));
    return words;
}

// Prints an FNV-1a hash of device memory, and how many of its words are not zero.
inline void print_hash(const char *name, const void *device, size_t count = RESULT_WORDS)
{
    unsigned *words = static_cast<unsigned *>(malloc(count * sizeof(unsigned)));
    unsigned long long hash = 0xcbf29ce484222325;
    size_t written = 0;

    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(words, device, count * sizeof(unsigned), cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < count; i++) {
        hash = (hash ^ words[i]) * 0x100000001b3;
        written += words[i] != 0;
    }
    printf("%s hash=%016llx written=%zu\n", name, hash, written);
    fflush(stdout);
    free(words);
}

#define RUN(kernel, blocks, threads, ...)                                                          \
    do {                                                                                           \
        unsigned *out = results();                                                                 \
        kernel<<<blocks, threads>>>(out, ##__VA_ARGS__);                                           \
        print_hash(#kernel, out);                                                                  \
    } while (0)
