// Jump tables that leave their checks nothing to compute in.
#pragma once

#include "harness.cuh"

// A jump table with all seven predicates live across it, so that its check has none to spare.
#define BUSY_SWITCH(kind, index, x)                                                                \
    asm volatile("{\n"                                                                             \
                 ".reg .pred p<7>;\n"                                                              \
                 "setp.gt.u32 p0, %0, 100; setp.lt.u32 p1, %0, 900; setp.ne.u32 p2, %0, 7;\n"      \
                 "setp.gt.u32 p3, %0, 1500; setp.lt.u32 p4, %0, 33; setp.eq.u32 p5, %0, 64;\n"     \
                 "setp.ge.u32 p6, %0, 2000;\n"                                                     \
                 "ways: .branchtargets w0, w1, w2; brx.idx" kind " %1, ways;\n"                    \
                 "w0: brev.b32 %0, %0; bra done;\n"                                                \
                 "w1: mul.lo.u32 %0, %0, %0; bra done;\n"                                          \
                 "w2: xor.b32 %0, %0, 0x5a5a;\n"                                                   \
                 "done:\n"                                                                         \
                 "@p0 add.u32 %0, %0, 3; @p1 mul.lo.u32 %0, %0, 5; @p2 xor.b32 %0, %0, 77;\n"      \
                 "@p3 mul.lo.u32 %0, %0, 9; @p4 add.u32 %0, %0, 19; @p5 not.b32 %0, %0;\n"         \
                 "@p6 mul.lo.u32 %0, %0, 7;\n"                                                     \
                 "}"                                                                               \
                 : "+r"(x)                                                                         \
                 : "r"(index))

__device__ __noinline__ unsigned busy_switch(unsigned index, unsigned x)
{
    BUSY_SWITCH("", index, x);
    return x;
}

extern "C" __global__ void busy_predicates(unsigned *out, unsigned index)
{
    unsigned x = thread_index();
    unsigned y = busy_switch(threadIdx.x % 3, x);

    BUSY_SWITCH(".uni", index, x);
    out[thread_index()] = x + y;
}
