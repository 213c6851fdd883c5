// Each kernel's last access has a pointer of a known origin. test_origins.py says which.
#define KERNEL extern "C" __global__ void
#define OUTLINED extern "C" __device__ __noinline__
#define HIDE(value) asm volatile("" : "+l"(value))

struct List {
    int *items[8];
};

struct alignas(16) Quad {
    int a, b, c, d;
};

__device__ int variable[100];
__device__ List saved;
__constant__ int *constant_pointer;

KERNEL plain(int *first, int *second)
{
    second[threadIdx.x] = 1;
}

KERNEL cast(int *first, int *second)
{
    asm volatile("st.global.u32 [%0], 1;" ::"l"(__cvta_generic_to_global(second + threadIdx.x)));
}

KERNEL byte_offset(long offset, char *data)
{
    data[offset] = 1;
}

KERNEL difference(int *first, int *second, long index)
{
    size_t distance = (size_t)second - (size_t)first;
    int *cursor = first + index;

    HIDE(cursor);
    HIDE(distance);
    *(int *)((size_t)cursor + distance) = 1;
}

KERNEL stepped(long stride, char *data, int steps)
{
#pragma unroll 1
    for (int step = 0; step < steps; step++, data += stride)
        *data = 1;
}

KERNEL optional(int *first, int *second, int wanted)
{
    int *data = wanted ? second : nullptr;

    HIDE(data);
    data[threadIdx.x] = 1;
}

KERNEL shuffled(int *first, int *second)
{
    *(int *)__shfl_sync(~0U, (size_t)(second + threadIdx.x), 3) = 1;
}

KERNEL in_variable(int index)
{
    variable[index] = 1;
}

KERNEL selected(int *first, int *second, int which)
{
    (which ? first : second)[threadIdx.x] = 1;
}

KERNEL selected_by_thread(int *first, int *second)
{
    (threadIdx.x % 3 ? first : second)[threadIdx.x] = 1;
}

KERNEL swapped(int *first, int *second, int rounds)
{
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        int *was = first;

        first[round] = 1;
        first = second;
        second = was;
    }
}

KERNEL batched(int *data, int *const *table, long stride)
{
    (table ? table[blockIdx.x] : data + blockIdx.x * stride)[threadIdx.x] = 1;
}

KERNEL by_flags(int *data, bool is_batched, bool is_strided)
{
    if (is_batched)
        data = is_strided ? data + blockIdx.x : ((int **)data)[blockIdx.x];
    data[threadIdx.x] = 1;
}

KERNEL by_value_or_address(long value, bool is_address, int count)
{
    if (count > 3 && is_address)
        *(int *)value = 1;
}

KERNEL by_mode(int *data, int *other, int mode)
{
    if (mode < -2)
        data = other;
    HIDE(data);
    data[threadIdx.x] = 1;
}

KERNEL by_bits(int *data, int *const *table, unsigned flags)
{
    (flags & 0x104 ? table[blockIdx.x] : data)[threadIdx.x] = 1;
}

KERNEL with_chosen_step(char *first, char *second, long near, long far)
{
    char *data = threadIdx.x % 3 ? first : second;
    long step = threadIdx.x % 5 ? near : far;

    HIDE(data);
    HIDE(step);
    data[0] = 1;
    data[step] = 1;
}

// Nothing tells which of the two choices is the pointer, until the kernel runs.
KERNEL only_with_chosen_step(char *first, char *second, long near, long far)
{
    char *data = threadIdx.x % 3 ? first : second;
    long step = threadIdx.x % 5 ? near : far;

    HIDE(data);
    HIDE(step);
    data[step] = 1;
}

KERNEL loaded(int *const *table)
{
    table[blockIdx.x][threadIdx.x] = 1;
}

KERNEL loaded_with_offset(char *const *table, const long *offsets)
{
    table[blockIdx.x][offsets[threadIdx.x]] = 1;
}

KERNEL indexed(const __grid_constant__ List list)
{
    list.items[blockIdx.x][threadIdx.x] = 1;
}

KERNEL from_variable()
{
    saved.items[2][threadIdx.x] = 1;
}

KERNEL from_constant()
{
    constant_pointer[threadIdx.x] = 1;
}

KERNEL mangled(int *data, size_t key)
{
    *(int *)((size_t)data ^ key) = 1;
}

// The difference may lead to another object, so the first pointer is not the origin.
KERNEL maybe_rebased(char *first, char *second, int which)
{
    size_t distance = which ? second - first : 0;

    HIDE(distance);
    first[distance] = 1;
}

OUTLINED int *argument(int *data, int depth)
{
    if (depth)
        argument(data + 1, depth - 1);
    data[threadIdx.x] = 1;
    return depth > 1 ? data : variable;
}

OUTLINED void variable_elsewhere(int index)
{
    variable[index] = 1;
}

KERNEL calls_for_variable(int index)
{
    variable_elsewhere(index);
}

KERNEL returned(int *data, int depth)
{
    argument(data, depth)[threadIdx.x] = 2;
}

KERNEL kept(int *first, int *second, int depth)
{
    int *cursor = second + threadIdx.x;

    HIDE(cursor);
    argument(first, depth);
    *cursor = 1;
}

KERNEL growing_stack(int *const *table, int bytes)
{
    volatile int *data = table[threadIdx.x];

    *data = 1;
    *data = ((volatile int *)__builtin_alloca(bytes))[bytes / 8];
}

#ifndef __CUDACC_DEBUG__
KERNEL __maxnreg__(24) spilled(int *first, int *second, const volatile int *in)
{
    int *cursors[16];

#pragma unroll
    for (int i = 0; i < 16; i++) {
        cursors[i] = second + in[i];
        HIDE(cursors[i]);
    }
#pragma unroll 1
    while (*in) {
#pragma unroll
        for (int i = 0; i < 16; i++)
            *cursors[i]++ = 1;
    }
}

KERNEL inside_variable()
{
    variable[99] = 1;
}

KERNEL past_variable()
{
    asm volatile("st.global.u32 [variable + 400], 1;");
}

// Cooperative groups find their workspace like this.
KERNEL grid_barrier()
{
    unsigned low, high;

    asm("mov.u32 %0, %%envreg2; mov.u32 %1, %%envreg1;" : "=r"(low), "=r"(high));
    atomicAdd((unsigned *)((size_t)high << 32 | low) + 1, 1);
}

KERNEL own_parameter(const __grid_constant__ List list, int index)
{
    const volatile int *words = (const int *)&list;

    HIDE(words);
    words[index];
}

KERNEL fixed_parameter(const __grid_constant__ List list)
{
    const volatile int *words = (const int *)&list;

    HIDE(words);
    words[15];
    words[16];
}

KERNEL half_swap(unsigned short *data)
{
    atomicCAS(data + threadIdx.x, 1, 2);
}

KERNEL part_of_vector(const Quad *in)
{
    Quad quad = in[threadIdx.x];

    __nanosleep(quad.a + quad.b + quad.c);
}

struct alignas(64) Map {
    char bytes[128];
};

__device__ __forceinline__ void store_tile(const Map *map)
{
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {%1}], [%1];" ::"l"(map),
        "r"(0));
#endif
}

KERNEL first_map(const __grid_constant__ Map first, const __grid_constant__ Map second)
{
    store_tile(&first);
}

KERNEL second_map(const __grid_constant__ Map first, const __grid_constant__ Map second)
{
    store_tile(&second);
}

KERNEL either_map(const __grid_constant__ Map first, const __grid_constant__ Map second, int which)
{
    store_tile(which ? &first : &second);
}

KERNEL moved_map(const __grid_constant__ Map first, int index)
{
    store_tile((const Map *)((size_t)&first + ((size_t)index << 32)));
}
#endif
