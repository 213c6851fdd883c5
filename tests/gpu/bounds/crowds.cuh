// Whole warps, and kernels that leave a check no room. In each, thread 37 of block 2 has the bug.
#pragma once

#include "operations.cuh"

constexpr int BLOCKS = 3, THREADS = 96;

INLINE bool is_culprit()
{
    return blockIdx.x == 2 && threadIdx.x == 37;
}

INLINE long own_index(long index)
{
    return is_culprit() ? index : blockIdx.x * THREADS + threadIdx.x;
}

// keep() for several blocks.
INLINE void add(unsigned value)
{
    atomicAdd(&sink[threadIdx.x], value);
}

template <class Op> INLINE void use(int *address, int value)
{
    if (Op::WRITES)
        *address = value | 1 << 30;
    else
        add(*address + value);
}

// Lanes whose guard is false hold wild addresses.
template <class Op> __global__ void masked(int *data, long index)
{
    bool is_active = threadIdx.x % 3 == 1;
    int *address = data + (is_active ? own_index(index) : long{threadIdx.x} << 33);
    int seen = 0;

    if (Op::WRITES)
        asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; @p st.global.u32 [%0], 7; }" ::"l"(
                         __cvta_generic_to_global(address)),
                     "r"(int{is_active}));
    else
        asm volatile("{ .reg .pred p; setp.ne.s32 p, %2, 0; @p ld.global.u32 %0, [%1]; }"
                     : "+r"(seen)
                     : "l"(__cvta_generic_to_global(address)), "r"(int{is_active}));
    add(seen + __ballot_sync(~0u, is_active));
}

template <class Op> __global__ void divergent(int *data, long index)
{
    int value = threadIdx.x;

#pragma unroll 1
    for (int round = 0; round <= threadIdx.x % 7; round++) {
        if ((threadIdx.x + round) % 2)
            use<Op>(data + own_index(index), value);
        else
            value = value * 5 + round;
    }
    add(__shfl_xor_sync(~0u, value, 1));
    __syncthreads();
}

// Nothing here makes a warp converge, so the mask shows whether a check split it.
template <class Op> __global__ void converged(int *data, long index)
{
    use<Op>(data + own_index(index), 1);
    add(__activemask());
}

// Each lane has a pointer of its own, into one of several objects.
template <class Op> __global__ void scattered(int *const *table, long index)
{
    use<Op>(table[threadIdx.x % 4] + own_index(index), threadIdx.x);
}

template <int BYTES> struct Bulky {
    int *data;
    long index;
    unsigned char rest[BYTES - 16];
};

template <class Op, int BYTES> __global__ void bulky(const __grid_constant__ Bulky<BYTES> all)
{
    use<Op>(all.data + own_index(all.index), all.rest[BYTES - 17]);
}

template <class Op, int BYTES> void run_bulky(Trial &t)
{
    Bulky<BYTES> all = {t.data()};

    all.index = t.aim<Op>();
    all.rest[BYTES - 17] = 9;
    t.launch(bulky<Op, BYTES>, BLOCKS, THREADS, 0, all);
}

// Seven predicates live across the access, and a loop that keeps them so.
template <class Op> __global__ void no_predicates(int *data, long index)
{
    int *address = data + own_index(index);
    unsigned value = threadIdx.x;

#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6)
#define SET(n) "and.b32 t, %0, 1 << " #n "; setp.ne.u32 p" #n ", t, 0;\n"
#define USE(n) "@p" #n " mad.lo.u32 %0, %0, 3, " #n "; setp.lt.xor.s32 p" #n ", %0, 0, p" #n ";\n"
#define AROUND(access)                                                                             \
    asm volatile("{ .reg .pred p<8>; .reg .u32 t, n; .reg .u64 a; cvta.to.global.u64 a, %1;\n"     \
                 "mov.u32 n, %2;\n" EACH(SET) "again:\n" access ";\n" EACH(                        \
                     USE) "sub.u32 n, n, 1; setp.ne.u32 p7, n, 0; @p7 bra again; }"                \
                 : "+r"(value)                                                                     \
                 : "l"(address), "r"(gridDim.x)                                                    \
                 : "memory")
    if (Op::WRITES)
        AROUND(".pragma \"nounroll\"; st.volatile.global.u32 [a], %0");
    else
        AROUND(".pragma \"nounroll\"; ld.volatile.global.u32 t, [a]; add.u32 %0, %0, t");
    add(value);
}

// Keeps COUNT values live across the access.
template <class Op, int COUNT> INLINE void crowd(int *data, long index)
{
    unsigned live[COUNT], sum = 0;

#pragma unroll
    for (int i = 0; i < COUNT; i++)
        live[i] = threadIdx.x * (i + 3) + gridDim.x;
#pragma unroll 1
    for (int round = 0; round < gridDim.x; round++) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            live[i] = live[i] * live[(i + 1) % COUNT] + round;
        use<Op>(data + own_index(index), live[0]);
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        sum += live[i];
    add(sum);
}

template <class Op, int REGISTERS, int COUNT>
__global__ void __maxnreg__(REGISTERS) no_registers(int *data, long index)
{
    crowd<Op, COUNT>(data, index);
}

template <class Op>
__global__ void __maxnreg__(32) no_registers_loaded(int *const *table, long index)
{
    crowd<Op, 40>(table[threadIdx.x % 4], index);
}

template <class Op, auto KERNEL> void in_warps(Trial &t)
{
    int *data = t.data();

    t.launch(KERNEL, BLOCKS, THREADS, 0, data, t.aim<Op>());
}

template <class Op, auto KERNEL> void in_warps_by_table(Trial &t)
{
    int **table = t.holding<int *>({t.other(), t.data(), t.other(), t.other()});

    t.launch(KERNEL, BLOCKS, THREADS, 0, table, t.aim<Op>());
}

template <class Op> void add_crowds(Cases &cases)
{
    const Cases all = {
        {"masked lanes", in_warps<Op, masked<Op>>},
        {"divergent lanes", in_warps<Op, divergent<Op>>},
        {"converged lanes", in_warps<Op, converged<Op>>},
        {"a pointer for each lane", in_warps_by_table<Op, scattered<Op>>},
        {"4,096 bytes of parameters", run_bulky<Op, 4096>},
#if __CUDA_ARCH_LIST__ >= 900 // before which this is a gap
        {"4,344 bytes of parameters", run_bulky<Op, 4344>},
#endif
        {"20,000 bytes of parameters", run_bulky<Op, 20000>},
        {"no free predicate", in_warps<Op, no_predicates<Op>>},
        {"32 full registers", in_warps<Op, no_registers<Op, 32, 24>>},
        {"32 registers and spills", in_warps<Op, no_registers<Op, 32, 48>>},
        {"32 registers and a loaded pointer", in_warps_by_table<Op, no_registers_loaded<Op>>},
        {"255 full registers", in_warps<Op, no_registers<Op, 255, 250>>},
    };

    for (const Case &each : all)
        cases.push_back({std::string(Op::NAME) + " by one thread, with " + each.name, each.run});
}
