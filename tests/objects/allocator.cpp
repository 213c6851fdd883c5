// An allocator with the names and the shape of PyTorch's. With -DPROFILER, the library that it
// calls.
#include <cstddef>
#include <cstdint>
#include <new>

namespace c10
{
struct Device {
    int8_t type, index;
};
void reportMemoryUsageToProfiler(void *block, int64_t change, size_t, size_t, Device device);
} // namespace c10

#ifdef PROFILER
int64_t reported;

void c10::reportMemoryUsageToProfiler(void *, int64_t change, size_t, size_t, Device device)
{
    reported += change * device.index;
}
#else
static char *next;

extern "C" void *take_raw(size_t size)
{
    size_t rounded = (size + 511) / 512 * 512;

#ifndef SILENT
    c10::reportMemoryUsageToProfiler(next, rounded, 0, 0, {1, 1});
#endif
    return (next += rounded) - rounded;
}

namespace c10::cuda::CUDACachingAllocator
{
struct DataPtr {
    void *data;
    ~DataPtr()
    {
    }
};

struct Allocator {
    virtual ~Allocator() = default;
    virtual DataPtr allocate(size_t size) = 0;
};

namespace Native
{
struct NativeCachingAllocator : Allocator {
    DataPtr allocate(size_t size) override
    {
        if (size >> 40 || size == 13)
            throw std::bad_alloc();
        return {take_raw(size)};
    }
} native;
} // namespace Native

Allocator *allocator = &Native::native;
} // namespace c10::cuda::CUDACachingAllocator

extern "C" void use_block(char *block)
{
    next = block;
}

// The statement after the call keeps this frame on the stack.
extern "C" void new_block(int (*allocate)(char **, size_t), size_t size, char **block)
{
    allocate(block, size);
    next = *block;
}

extern "C" void *take(size_t size)
{
    try {
        return c10::cuda::CUDACachingAllocator::allocator->allocate(size).data;
    } catch (std::bad_alloc &) {
        return nullptr;
    }
}

#ifndef SILENT
extern "C" void give_back(void *block)
{
    c10::reportMemoryUsageToProfiler(block, -512, 0, 0, {1, 1});
}
#endif
#endif
