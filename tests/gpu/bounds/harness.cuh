// What the cases of cases.cu share: an allocation between live neighbours, and a line of JSON.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>
#include <vector>

#define INLINE __device__ __forceinline__

constexpr long SIZE = 4096; // which the driver does not round up, so the neighbours touch it
constexpr long WORDS = SIZE / sizeof(int);
constexpr unsigned CASE_SECONDS = 5;

// Where loads leave what they saw, so that it counts in the hash.
__device__ unsigned sink[128];

INLINE void keep(unsigned value)
{
    sink[threadIdx.x] += value;
}

class Trial
{
  public:
    const bool bug;

    explicit Trial(bool bug) : bug(bug)
    {
        const unsigned zeros[128] = {};

        cudaMemcpyToSymbol(sink, zeros, sizeof(zeros));
    }

    // The allocation that the kernel is meant to use.
    template <class T = int> T *data(long size = SIZE)
    {
        before = (int *)allocate(SIZE, true);
        own = allocate(size, false);
        after = (int *)allocate(SIZE, true);
        own_size = size;
        return (T *)own;
    }

    // One more that it may use.
    int *other()
    {
        return (int *)allocate(SIZE, false);
    }

    // The neighbour in which an aimed bug lands.
    int *victim()
    {
        return after;
    }

    // Device memory that holds these values.
    template <class T> T *holding(const std::vector<T> &values)
    {
        T *copy = nullptr;

        cudaMalloc(&copy, values.size() * sizeof(T));
        cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
        return copy;
    }

    // Says what the bug does. An offset is from the start of data(), and is known only for that.
    template <class Op> void expect(const char *space)
    {
        expected = std::string(", \"access\": \"") + (Op::WRITES ? "write" : "read") +
                   "\", \"space\": \"" + space + "\", \"size\": " + std::to_string(Op::BYTES);
    }

    template <class Op> long expect_at(long offset)
    {
        expect<Op>("global");
        expected += ", \"offset\": " + std::to_string(offset) +
                    ", \"object_size\": " + std::to_string(own_size);
        return offset;
    }

    // The index of data()'s last word or, with the bug, of a word in a live neighbour.
    template <class Op> long aim(bool backwards = false)
    {
        long stray = (backwards ? before : after) + 5 - (int *)own;

        expect_at<Op>(stray * sizeof(int));
        expected += ", \"aimed\": true";
        return bug ? stray : WORDS - 1;
    }

    template <class... Parameters, class... Arguments>
    void launch(void (*kernel)(Parameters...), int blocks, int threads, size_t shared_bytes,
                Arguments... arguments)
    {
        cudaFuncGetName(&kernel_name, (const void *)kernel);
        kernel<<<blocks, threads, shared_bytes>>>(arguments...);
    }

    template <class Kernel, class... Arguments> void once(Kernel kernel, Arguments... arguments)
    {
        launch(kernel, 1, 1, 0, arguments...);
    }

    // Returns whether the context can still be used. `damage` counts changed bytes of neighbours.
    bool report(const char *name)
    {
        cudaError_t launched = cudaGetLastError(), finished = cudaDeviceSynchronize();
        std::vector<unsigned char> seen(sizeof(sink));
        long damage = 0;

        cudaMemcpyFromSymbol(seen.data(), sink, sizeof(sink));
        mix(seen);
        for (const Block &block : blocks) {
            seen = pattern(block.size);
            cudaMemcpy(seen.data(), block.start, block.size, cudaMemcpyDeviceToHost);
            mix(seen);
            for (long i = 0; block.is_neighbour && i < block.size; i++)
                damage += seen[i] != pattern_at(i);
        }
        printf("{\"case\": \"%s\", \"kernel\": \"%s\", \"status\": \"%s\", \"damage\": %ld, "
               "\"hash\": \"%016llx\"%s}\n",
               name, kernel_name, cudaGetErrorName(launched ? launched : finished), damage, hash,
               expected.c_str());
        fflush(stdout);
        return finished == cudaSuccess;
    }

  private:
    struct Block {
        char *start;
        long size;
        bool is_neighbour;
    };

    std::vector<Block> blocks;
    char *own = nullptr;
    int *before = nullptr, *after = nullptr;
    long own_size = 0;
    const char *kernel_name = "";
    std::string expected;
    unsigned long long hash = 0xcbf29ce484222325;

    static unsigned char pattern_at(long i)
    {
        return 16 + i % 37;
    }

    static std::vector<unsigned char> pattern(long size)
    {
        std::vector<unsigned char> bytes(size);

        for (long i = 0; i < size; i++)
            bytes[i] = pattern_at(i);
        return bytes;
    }

    char *allocate(long size, bool is_neighbour)
    {
        blocks.push_back({(char *)holding(pattern(size)), size, is_neighbour});
        return blocks.back().start;
    }

    void mix(const std::vector<unsigned char> &bytes)
    {
        for (unsigned char byte : bytes)
            hash = (hash ^ byte) * 0x100000001b3;
    }
};

struct Case {
    std::string name;
    void (*run)(Trial &);
    bool has_bug = true;
};

using Cases = std::vector<Case>;
