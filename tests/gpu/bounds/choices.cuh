// Pointers whose objects the shim works out or guesses, though the kernel chooses or loads them.
// Each bug lands in an object that the kernel was given too, which a wrong choice would let pass.
#pragma once

#include "origins.cuh"

template <class Op, int COPY> __global__ void batched(int *data, bool is_table, long index)
{
    if (is_table)
        data = ((int **)data)[blockIdx.x];
    Op::at(data + index);
}

template <class Op, int COPY> __global__ void by_mode(int *first, int *second, int mode, long index)
{
    Op::at((mode < -2 ? second : first) + index);
}

// The launch decides the choice only if it is not split.
template <class Op> __global__ void split(int *first, int *second, int is_split, long index)
{
    Op::at((is_split && threadIdx.x == 0 ? second : first) + index);
}

template <class Op> __global__ void chosen_step(char *first, char *second, long near, long far)
{
    char *data = threadIdx.x % 3 ? first : second;
    long step = threadIdx.x % 5 ? near : far;

    asm volatile("" : "+l"(data), "+l"(step));
    Op::at((int *)(data + step));
}

template <class Op, int COPY>
__global__ void by_block(const __grid_constant__ List list, unsigned block, long index)
{
    int *data = list.items[blockIdx.x];

    if (blockIdx.x == block)
        Op::at(data + index);
}

template <class Op, int COPY> __global__ void from_saved(bool is_meant, long index)
{
    if (is_meant)
        Op::at(saved + index);
}

template <class Op, int BLOCK> void aimed_by_block(Trial &t)
{
    int *data = t.data(), *victim = t.victim();
    List list = {{victim, victim, victim}};

    list.items[BLOCK] = data;
    t.launch(by_block<Op, BLOCK>, 3, 1, 0, list, BLOCK, t.aim<Op>());
}

// The shim has seen the variable by the last launch, and if it CHANGES that was another pointer.
template <class Op, bool CHANGES> void aimed_from_saved(Trial &t)
{
    int *data = t.data(), *first = CHANGES ? t.victim() : data;

    cudaMemcpyToSymbol(saved, &first, sizeof(first));
    for (int i = 0; i < 2; i++) {
        t.once(from_saved<Op, CHANGES>, false, 0);
        cudaDeviceSynchronize();
    }
    cudaMemcpyToSymbol(saved, &data, sizeof(data));
    t.once(from_saved<Op, CHANGES>, true, t.aim<Op>());
}

template <class Op> void add_choices(Cases &cases)
{
    const Cases all = {
        {"a batch without a table",
         [](Trial &t) {
             int *data = t.data();

             t.once(batched<Op, 0>, data, false, t.aim<Op>());
         }},
        {"a batch's table, into that table",
         [](Trial &t) {
             int *data = t.data(), *table = t.victim();
             char was[sizeof(data)];

             cudaMemcpy(was, table, sizeof(was), cudaMemcpyDeviceToHost);
             cudaMemcpy(table, &data, sizeof(data), cudaMemcpyHostToDevice);
             t.once(batched<Op, 1>, table, true, t.aim<Op>());
             cudaMemcpy(table, was, sizeof(was), cudaMemcpyHostToDevice);
         }},
        {"the first of two modes",
         [](Trial &t) {
             int *data = t.data();

             t.once(by_mode<Op, 0>, data, t.victim(), -2, t.aim<Op>());
         }},
        {"the second of two modes",
         [](Trial &t) {
             int *data = t.data();

             t.once(by_mode<Op, 1>, t.victim(), data, -3, t.aim<Op>());
         }},
        {"a choice that the launch leaves open",
         [](Trial &t) {
             int *data = t.data();

             t.once(split<Op>, t.victim(), data, 1, t.aim<Op>());
         }},
        {"a chosen pointer and a chosen step",
         [](Trial &t) {
             char *data = t.data<char>();

             t.once(chosen_step<Op>, (char *)t.other(), data, 0, 4 * t.aim<Op>());
         }},
        {"the first of a list", aimed_by_block<Op, 0>},
        {"the second of a list", aimed_by_block<Op, 1>},
        {"a list, past its guesses", aimed_by_block<Op, 2>},
        {"a variable that has been seen", aimed_from_saved<Op, false>},
        {"a variable that has changed", aimed_from_saved<Op, true>},
    };

    for (const Case &each : all)
        cases.push_back({std::string(Op::NAME) + " through " + each.name, each.run});
}
