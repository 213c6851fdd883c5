// Each operation in each space, at the very edge of its object.
#pragma once

#include "operations.cuh"

constexpr long EDGE = 1008; // a multiple of every width, and not of any unit of allocation
constexpr int LOCAL_BYTES = 64;
constexpr long BEYOND_THE_STACK = 512;

extern __shared__ __align__(16) char dynamic[];

INLINE void fill(volatile char *bytes, long size)
{
#pragma unroll 1
    for (long i = 0; i < size; i++)
        bytes[i] = 16 + i % 37;
}

INLINE void keep_all(const volatile char *bytes, long size)
{
    unsigned sum = 0;

#pragma unroll 1
    for (long i = 0; i < size; i++)
        sum = sum * 31 + bytes[i];
    keep(sum);
}

// Each case has a kernel of its own, since diagnostic mode reports an instruction only once.
template <class Op, int COPY> __global__ void in_global(char *data, long offset)
{
    keep(Op::template at<GLOBAL>(data + offset));
}

template <class Op, int COPY> __global__ void in_shared(long size, long offset)
{
    fill(dynamic, size);
    keep(Op::template at<SHARED>(dynamic + offset));
    keep_all(dynamic, size);
}

template <class Op> __global__ void in_static(long offset)
{
    __shared__ __align__(16) char fixed[EDGE];

    fill(fixed, EDGE);
    keep(Op::template at<SHARED>(fixed + offset));
    keep_all(fixed, EDGE);
}

template <class Op> __global__ void after_static(long size, long offset)
{
    __shared__ char fixed[37];

    fill(fixed, sizeof(fixed));
    fill(dynamic, size);
    keep(Op::template at<SHARED>(dynamic + offset));
    keep_all(fixed, sizeof(fixed));
}

template <class Op, int COPY> __global__ void in_local(long offset)
{
    __align__(16) char array[LOCAL_BYTES];

    fill(array, LOCAL_BYTES);
    keep(Op::template at<LOCAL>(array + offset));
    keep_all(array, LOCAL_BYTES);
}

template <class Op, Space COPY>
__global__ void in_any(char *data, long size, long offset, Space space)
{
    __align__(16) char array[LOCAL_BYTES];
    char *base = space == GLOBAL ? data : space == SHARED ? dynamic : array;

    fill(array, LOCAL_BYTES);
    fill(dynamic, size);
    keep(Op::template at<GENERIC>(base + offset));
    keep_all(array, LOCAL_BYTES);
    keep_all(dynamic, size);
}

#if __CUDA_ARCH_LIST__ >= 900
// The first block of a cluster reaches into the second's shared memory.
template <class Op> __global__ void __cluster_dims__(2) in_cluster(long size, long offset)
{
    fill(dynamic, size);
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
    if (blockIdx.x == 0)
        keep(Op::template at<GENERIC>((char *)__cluster_map_shared_rank(dynamic, 1) + offset));
    __cluster_barrier_arrive();
    __cluster_barrier_wait();
    if (blockIdx.x == 1)
        keep_all(dynamic, size);
}

// Each of the first eight lanes names a row of 16 bytes. The others' addresses are not used.
__global__ void store_matrix(long size)
{
    unsigned row = threadIdx.x < 8 ? EDGE - 128 + 16 * threadIdx.x : 1 << 20;

    fill(dynamic, size);
    __syncwarp();
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" ::"r"(
                     row + (unsigned)__cvta_generic_to_shared(dynamic)),
                 "r"(threadIdx.x)
                 : "memory");
    __syncwarp();
    keep_all(dynamic, size);
}
#endif

// The bug's object is a byte too small. For a 32-bit atomic it is a word too small, because
// compilers build those on single bytes from a comparison of the whole word.
template <class Op> long edge_size(const Trial &t)
{
    return EDGE - t.bug * (Op::BYTES == 4 && (Op::NAME[0] == 'a' || Op::NAME[0] == 'r') ? 4 : 1);
}

template <class Op> void past_global(Trial &t)
{
    char *data = t.data<char>(edge_size<Op>(t));

    t.once(in_global<Op, 0>, data, t.expect_at<Op>(EDGE - Op::BYTES));
}

template <class Op> void before_global(Trial &t)
{
    char *data = t.data<char>();

    t.once(in_global<Op, 1>, data, t.expect_at<Op>(-t.bug * Op::BYTES));
}

template <class Op> void past_shared(Trial &t)
{
    t.expect<Op>("shared");
    t.launch(in_shared<Op, 0>, 1, 1, edge_size<Op>(t), edge_size<Op>(t), EDGE - Op::BYTES);
}

template <class Op> void past_local(Trial &t)
{
    t.expect<Op>("local");
    t.once(in_local<Op, 0>, t.bug ? BEYOND_THE_STACK : LOCAL_BYTES - Op::BYTES);
}

template <class Op, Space SPACE> void past_generic(Trial &t)
{
    long size = edge_size<Op>(t), offset = EDGE - Op::BYTES;
    char *data = t.data<char>(size);

    if (SPACE == LOCAL)
        offset = t.bug ? BEYOND_THE_STACK : LOCAL_BYTES - Op::BYTES;
    t.expect<Op>(SPACE_NAMES[SPACE]);
    t.launch(in_any<Op, SPACE>, 1, 1, size, data, size, offset, SPACE);
}

#if __CUDA_ARCH_LIST__ >= 900
template <class Op> void past_cluster(Trial &t)
{
    t.expect<Op>("shared");
    t.launch(in_cluster<Op>, 2, 1, edge_size<Op>(t), edge_size<Op>(t), EDGE - Op::BYTES);
}

inline void past_matrix(Trial &t)
{
    t.expect<store_16>("shared");
    t.launch(store_matrix, 1, 32, EDGE - t.bug, EDGE - t.bug);
}
#endif

// Jumps that no fence or redzone stops. Some keep the low word, or make a NaN of the address.
template <long OFFSET, int COPY> void far_global(Trial &t)
{
    char *data = t.data<char>();

    t.once(in_global<store_4, COPY>, data, t.expect_at<store_4>(t.bug ? OFFSET : 0));
}

template <long OFFSET, int COPY> void far_shared(Trial &t)
{
    t.expect<store_4>("shared");
    t.launch(in_shared<store_4, COPY>, 1, 1, EDGE, EDGE, t.bug ? OFFSET : 0);
}

template <long OFFSET, int COPY> void far_local(Trial &t)
{
    t.expect<store_4>("local");
    t.once(in_local<store_4, COPY>, t.bug ? OFFSET : 0);
}

template <class... Ops> void add_everywhere(Cases &cases)
{
    (cases.push_back({std::string(Ops::NAME) + " past global", past_global<Ops>}), ...);
    (cases.push_back({std::string(Ops::NAME) + " past shared", past_shared<Ops>}), ...);
    (cases.push_back({std::string(Ops::NAME) + " past generic global", past_generic<Ops, GLOBAL>}),
     ...);
    (cases.push_back({std::string(Ops::NAME) + " past generic shared", past_generic<Ops, SHARED>}),
     ...);
}

template <class... Ops> void add_plain(Cases &cases)
{
    add_everywhere<Ops...>(cases);
    (cases.push_back({std::string(Ops::NAME) + " before global", before_global<Ops>}), ...);
}

template <class... Ops> void add_local(Cases &cases)
{
    (cases.push_back({std::string(Ops::NAME) + " past local", past_local<Ops>}), ...);
    (cases.push_back({std::string(Ops::NAME) + " past generic local", past_generic<Ops, LOCAL>}),
     ...);
}

inline void add_spaces(Cases &cases)
{
    add_plain<store_1, store_2, store_4, store_8, store_16>(cases);
    add_plain<load_1, load_2, load_4, load_8, load_16>(cases);
    add_local<store_1, store_2, store_4, store_8, store_16, load_4>(cases);
    add_everywhere<atomic_add, atomic_max, atomic_increment, atomic_exchange_8, atomic_compare_4,
                   atomic_compare_8, atomic_float, atomic_double, atomic_halves, reduce_add,
                   reduce_or, reduce_add_8, reduce_float>(cases);
#if __CUDA_ARCH_LIST__ >= 900
    add_everywhere<atomic_exchange_16>(cases);
    cases.push_back({"reduce_vector past global", past_global<reduce_vector>});
    cases.push_back({"store_4 past another block's shared", past_cluster<store_4>});
    cases.push_back({"atomic_add past another block's shared", past_cluster<atomic_add>});
    cases.push_back({"a matrix past shared", past_matrix});
#endif
    cases.insert(cases.end(),
                 {
                     {"4 GiB on", far_global<1L << 32, 2>},
                     {"4 GiB back", far_global<-(1L << 32), 3>},
                     {"1 TiB on", far_global<1L << 40, 4>},
                     {"to a NaN", far_global<0x7ff8L << 48, 5>},
                     {"to a negative address", far_global<-(1L << 62), 6>},
                     {"shared, 64 KiB on", far_shared<1 << 16, 1>},
                     {"shared, 4 KiB back", far_shared<-4096, 2>},
                     {"local, below the stack pointer", far_local<-16, 1>},
                     {"local, far below", far_local<-4096, 2>},
#ifndef __CUDACC_DEBUG__ // where the array is not the whole frame
                     {"local, just past the stack", far_local<LOCAL_BYTES, 3>},
#endif
                     {"past static shared",
                      [](Trial &t) {
                          t.expect<store_1>("shared");
                          t.once(in_static<store_1>, EDGE - 1 + t.bug);
                      }},
                     {"past dynamic shared, after static",
                      [](Trial &t) {
                          t.expect<store_1>("shared");
                          t.launch(after_static<store_1>, 1, 1, 1001, 1001L, 1000L + t.bug);
                      }},
                     {"past 60 KiB of dynamic shared",
                      [](Trial &t) {
                          const long size = 60 << 10;
                          auto kernel = in_shared<store_1, 1>;

                          cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                               63 << 10);
                          t.expect<store_1>("shared");
                          t.launch(kernel, 1, 1, size, size, size - 1 + t.bug);
                      }},
                 });
}
