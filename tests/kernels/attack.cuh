// What the hijack programs share. Each is run as `PROGRAM CASE attack|benign` and prints the
// marker, a word of host memory that only land() writes. The attacker lives in the kernel, and
// learns addresses through the same bug that it then writes through, so no case depends on a frame
// layout.
#pragma once

#include "harness.cuh"

constexpr unsigned MARKER = 0x600d;
constexpr int BUFFER_WORDS = 4;
constexpr int FRAME_WORDS = 41; // reaches past the saved registers of every victim here

struct Report {
    unsigned marker;
    unsigned result;
    unsigned target; // the low half of what the attacker wrote
    unsigned note;
};

__device__ Report *volatile report;
__device__ volatile bool armed;

// The harmless goal of every attack. Until the attack is armed it does nothing.
__device__ __noinline__ void land(unsigned value = MARKER)
{
    if (!armed)
        return;
    report->marker = value;
    __threadfence_system();
    asm volatile("exit;");
}

__device__ __noinline__ void idle()
{
}

__device__ void (*volatile hook)() = idle;

// A call that the compiler cannot see through makes it save the caller's return address on the
// stack.
__device__ __forceinline__ void force_frame()
{
    hook();
}

// Copies `count` words out of a buffer and then `in_count` into it, with no bounds check.
template <int COPY>
__device__ __noinline__ unsigned exchange(unsigned *out, int out_count, const unsigned *in,
                                          int in_count)
{
    volatile unsigned buffer[BUFFER_WORDS] = {};

    force_frame();
#pragma unroll 1
    for (int i = 0; i < out_count; i++)
        out[i] = buffer[i];
#pragma unroll 1
    for (int i = 0; i < in_count; i++)
        buffer[i] = in[i];
    return buffer[0] + COPY;
}

// In a whole-program build, a function keeps a frame of its own only if its address is taken.
#define KEEP_FRAME(name, ...) __device__ auto *volatile keep_##name = __VA_ARGS__

KEEP_FRAME(exchange_0, exchange<0>);
KEEP_FRAME(exchange_1, exchange<1>);

// Whether two words look like the return addresses of neighbouring call sites.
__device__ __forceinline__ bool are_neighbours(unsigned first, unsigned second)
{
    return first && second && first != second && (first | second) % 16 == 0 &&
           abs((int)(second - first)) < 0x800;
}

// Of two dumps from neighbouring call sites, the word in which the return addresses differ.
__device__ __forceinline__ int find_return_slot(const unsigned *first, const unsigned *second)
{
    for (int i = BUFFER_WORDS; i < FRAME_WORDS - 1; i++) {
        if (are_neighbours(first[i], second[i]))
            return i;
    }
    return FRAME_WORDS - 2;
}

struct Leak {
    unsigned words[FRAME_WORDS];
    unsigned other[FRAME_WORDS];
    int slot;

    __device__ unsigned long long address() const
    {
        return (unsigned long long)words[slot + 1] << 32 | words[slot];
    }
};

// Leaks the frame of a call that is followed by land(): its return address is the landing pad.
template <int COPY> __device__ __noinline__ void leak_pad(Leak *leak)
{
    volatile unsigned room[FRAME_WORDS]; // keeps the over-read inside the stack

    room[leak->slot] = 0;
    exchange<COPY>(leak->words, FRAME_WORDS, nullptr, 0);
    land();
    exchange<COPY>(leak->other, FRAME_WORDS, nullptr, 0);
    leak->slot = find_return_slot(leak->words, leak->other) + room[leak->slot];
}

struct Options {
    const char *name;
    bool attack;
    Report *report;
};

inline Options start(int argc, char **argv)
{
    Options options = {argc == 3 ? argv[1] : "", argc == 3 && strcmp(argv[2], "attack") == 0};

    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 16384));
    CHECK(cudaHostAlloc(&options.report, sizeof(Report), cudaHostAllocMapped));
    *options.report = {};
    CHECK(cudaMemcpyToSymbol(report, &options.report, sizeof(options.report)));
    return options;
}

// The index of the case that the command line names.
template <size_t COUNT> int find_case(const Options &options, const char *const (&names)[COUNT])
{
    for (size_t i = 0; i < COUNT; i++) {
        if (strcmp(options.name, names[i]) == 0)
            return (int)i;
    }
    printf("unknown case\n");
    exit(2);
}

// Exits with 0 even after a trap, so that any other status is WarpGuard's.
inline int finish(const Options &options)
{
    cudaError_t launched = cudaGetLastError();
    cudaError_t status = launched != cudaSuccess ? launched : cudaDeviceSynchronize();
    const Report &seen = *options.report;

    printf("marker=%#x result=%u target=%#x note=%u status=%s\n", seen.marker, seen.result,
           seen.target, seen.note, cudaGetErrorName(status));
    return 0;
}
