// The ways in which a pointer reaches an access. Each bug lands in a live neighbour, so only a
// check that knows the pointer's own object can find it.
#pragma once

#include "operations.cuh"

struct View {
    char tag;
    int *spare;
    long index;
    int *data;
};

struct List {
    int *items[8];
};

struct Node {
    const Node *next;
    int *data;
};

__device__ int *saved;
__constant__ int *fixed_pointer;
__device__ int variables[2][WORDS];
__device__ int small_variable[5];

template <class Op, int COPY> __global__ void parameter(int *data, long index)
{
    Op::at(data + index);
}

template <class Op> __global__ void narrow_index(int *data, int index)
{
    Op::at(data + index);
}

template <class Op> __global__ void byte_offset(long offset, char *data)
{
    Op::at((int *)(data + offset));
}

template <class Op> __global__ void in_structure(View view)
{
    Op::at(view.data + view.index);
}

template <class Op>
__global__ void indexed(const __grid_constant__ List list, int which, long index)
{
    Op::at(list.items[which + threadIdx.x] + index);
}

template <class Op> __global__ void loaded(int *const *table, long index)
{
    Op::at(table[threadIdx.x] + index);
}

template <class Op> __global__ void chased(const Node *node, long index)
{
    while (node->next)
        node = node->next;
    Op::at(node->data + index);
}

template <class Op> __global__ void selected(int *first, int *second, int which, long index)
{
    Op::at((which != threadIdx.x ? second : first) + index);
}

template <class Op> __global__ void swapped(int *first, int *second, int rounds, long index)
{
#pragma unroll 1
    for (int round = 1; round <= rounds; round++) {
        int *was = first;

        Op::at(first + (round == rounds ? index : round));
        first = second;
        second = was;
    }
}

template <class Op> __global__ void stepped(int *data, long stride, int steps)
{
#pragma unroll 1
    for (int step = 0; step < steps; step++, data += stride)
        Op::at(data);
}

template <class Op> __global__ void aligned_down(int *data, long index)
{
    Op::at((int *)((size_t)data & ~size_t{63}) + index);
}

template <class Op> __global__ void by_difference(int *first, int *second, long index)
{
    size_t distance = (size_t)second - (size_t)first;
    int *cursor = first + index;

    asm volatile("" : "+l"(cursor), "+l"(distance));
    Op::at((int *)((size_t)cursor + distance));
}

template <class Op> __global__ void through_shared(int *data, long index)
{
    __shared__ int *volatile slot;

    slot = data;
    Op::at(slot + index);
}

template <class Op> __global__ void through_shuffle(int *data, long index)
{
    Op::at((int *)__shfl_sync(1, (size_t)data, threadIdx.x) + index);
}

template <class Op> __global__ void from_variable(long index)
{
    Op::at(saved + index);
}

template <class Op> __global__ void from_constant(long index)
{
    Op::at(fixed_pointer + index);
}

template <class Op> __global__ void in_variable(long index)
{
    Op::at(small_variable + index);
    variables[1][threadIdx.x] = 1;
}

template <class Op, int COPY> __device__ __noinline__ void touch(int *data, long index)
{
    Op::at(data + index);
}

template <class Op> __global__ void in_function(int *other, int *data, long index)
{
    touch<Op, 0>(other, 3);
    touch<Op, 0>(data, index);
}

template <class Op> __device__ void (*volatile handler)(int *, long) = touch<Op, 1>;

template <class Op> __global__ void in_handler(int *data, long index)
{
    handler<Op>(data, index);
}

template <class Op> __device__ __noinline__ int descend(int *data, long index, int depth)
{
    int below = depth ? descend<Op>(data, index, depth - 1) : 0;

    Op::at(data + (depth == 2 ? index : depth));
    return below * 3 + depth;
}

template <class Op> __global__ void in_recursion(int *data, long index, int depth)
{
    keep(descend<Op>(data, index, depth));
}

template <class Op> __device__ __noinline__ int *choose(int *first, int *second, int which)
{
    return which ? second : first;
}

template <class Op> __global__ void returned(int *first, int *second, int which, long index)
{
    Op::at(choose<Op>(first, second, which) + index);
}

// Accesses off one base, of which only the last or the first is outside.
template <class Op, int COPY> __global__ void in_a_row(int *data, long index)
{
#pragma unroll
    for (int i = -2; i <= 2; i++)
        Op::at(data + index + i);
}

// For a kernel that takes (data, index).
template <class Op, auto KERNEL, bool BACKWARDS = false> void aimed(Trial &t)
{
    int *data = t.data();

    t.once(KERNEL, data, t.aim<Op>(BACKWARDS));
}

// For one that takes (other, data, EXTRA..., index).
template <class Op, auto KERNEL, int... EXTRA> void aimed_second(Trial &t)
{
    int *data = t.data();

    t.once(KERNEL, t.other(), data, EXTRA..., t.aim<Op>());
}

template <class Op> void add_origins(Cases &cases)
{
    const Cases all = {
        {"a parameter", aimed<Op, parameter<Op, 0>>},
        {"a parameter, backwards", aimed<Op, parameter<Op, 1>, true>},
        {"a 32-bit index", aimed<Op, narrow_index<Op>>},
        {"a pointer kept in shared memory", aimed<Op, through_shared<Op>>},
        {"a shuffled pointer", aimed<Op, through_shuffle<Op>>},
        {"a function pointer's argument", aimed<Op, in_handler<Op>>},
        {"a function's argument", aimed_second<Op, in_function<Op>>},
        {"a function's result", aimed_second<Op, returned<Op>, 1>},
        {"one of two pointers", aimed_second<Op, selected<Op>, 1>},
        {"pointers that swap", aimed_second<Op, swapped<Op>, 4>},
        {"a difference of pointers", aimed_second<Op, by_difference<Op>>},
        {"an inner pointer",
         [](Trial &t) {
             int *data = t.data();

             t.once(parameter<Op, 2>, data + 100, t.aim<Op>() - 100);
         }},
        {"a pointer that is rounded down",
         [](Trial &t) {
             int *data = t.data();

             t.once(aligned_down<Op>, data + 3, t.aim<Op>());
         }},
        {"a 64-bit offset",
         [](Trial &t) {
             char *data = t.data<char>();

             t.once(byte_offset<Op>, 4 * t.aim<Op>(), data);
         }},
        {"a structure",
         [](Trial &t) {
             int *data = t.data();

             t.once(in_structure<Op>, View{1, t.other(), t.aim<Op>(), data});
         }},
        {"an indexed parameter",
         [](Trial &t) {
             List list = {{t.other(), nullptr, t.other(), t.data()}};

             t.once(indexed<Op>, list, 3, t.aim<Op>());
         }},
        {"a loaded pointer",
         [](Trial &t) {
             int **table = t.holding<int *>({t.data()});

             t.once(loaded<Op>, table, t.aim<Op>());
         }},
        {"a linked list",
         [](Trial &t) {
             Node *last = t.holding<Node>({{nullptr, t.data()}});

             t.once(chased<Op>, t.holding<Node>({{last, t.other()}}), t.aim<Op>());
         }},
        {"a pointer that steps",
         [](Trial &t) {
             int *data = t.data();

             t.once(stepped<Op>, data, t.aim<Op>(), 2);
         }},
        {"a recursion",
         [](Trial &t) {
             int *data = t.data();

             t.once(in_recursion<Op>, data, t.aim<Op>(), 4);
         }},
        {"a pointer in a variable",
         [](Trial &t) {
             int *data = t.data();

             cudaMemcpyToSymbol(saved, &data, sizeof(data));
             t.once(from_variable<Op>, t.aim<Op>());
         }},
        {"a pointer in a constant",
         [](Trial &t) {
             int *data = t.data();

             cudaMemcpyToSymbol(fixed_pointer, &data, sizeof(data));
             t.once(from_constant<Op>, t.aim<Op>());
         }},
        {"a variable, into the next",
         [](Trial &t) {
             int *own = nullptr, *next = nullptr;

             cudaGetSymbolAddress((void **)&own, small_variable);
             cudaGetSymbolAddress((void **)&next, variables);
             t.expect<Op>("global");
             t.once(in_variable<Op>, t.bug ? next - own : 4);
         }},
        {"the last of a row",
         [](Trial &t) {
             int *data = t.data();

             t.expect_at<Op>(SIZE);
             t.once(in_a_row<Op, 0>, data, WORDS - 3 + t.bug);
         }},
        {"the first of a row",
         [](Trial &t) {
             int *data = t.data();

             t.expect_at<Op>(-4);
             t.once(in_a_row<Op, 1>, data, 2 - t.bug);
         }},
    };

    for (const Case &each : all)
        cases.push_back({std::string(Op::NAME) + " through " + each.name, each.run});
}
