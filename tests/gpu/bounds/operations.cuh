// Each kind of access, as PTX, so that every way of building gives the instruction that is meant.
#pragma once

#include "harness.cuh"

enum Space {
    GLOBAL,
    SHARED,
    LOCAL,
    GENERIC
};

constexpr const char *SPACE_NAMES[] = {"global", "shared", "local", "generic"};

#define ACCESS(convert, text)                                                                      \
    asm volatile("{ .reg .b64 a, d, e; .reg .b32 x, y, z; .reg .b16 h; .reg .b128 q;\n"            \
                 "mov.b32 %0, 0; mov.b32 x, 0x3c003c00; mov.b16 h, 7; mov.b64 d, 7;\n" convert     \
                 " a, %1;\n" text "; }"                                                            \
                 : "=&r"(seen)                                                                     \
                 : "l"(address)                                                                    \
                 : "memory")

#define OPERATION(Name, writes, bytes, opcode, rest)                                               \
    struct Name {                                                                                  \
        static constexpr bool WRITES = writes;                                                     \
        static constexpr int BYTES = bytes;                                                        \
        static constexpr const char *NAME = #Name;                                                 \
                                                                                                   \
        template <Space SPACE> static INLINE unsigned at(void *address)                            \
        {                                                                                          \
            unsigned seen;                                                                         \
                                                                                                   \
            if constexpr (SPACE == GLOBAL)                                                         \
                ACCESS("cvta.to.global.u64", opcode ".global" rest);                               \
            else if constexpr (SPACE == SHARED)                                                    \
                ACCESS("cvta.to.shared.u64", opcode ".shared" rest);                               \
            else if constexpr (SPACE == LOCAL)                                                     \
                ACCESS("cvta.to.local.u64", opcode ".local" rest);                                 \
            else                                                                                   \
                ACCESS("mov.b64", opcode rest);                                                    \
            return seen;                                                                           \
        }                                                                                          \
    }

#define FOLD_D "; mov.b64 {x, y}, d; xor.b32 %0, x, y"

OPERATION(store_1, true, 1, "st", ".u8 [a], h");
OPERATION(store_2, true, 2, "st", ".u16 [a], h");
OPERATION(store_4, true, 4, "st", ".u32 [a], x");
OPERATION(store_8, true, 8, "st", ".u64 [a], d");
OPERATION(store_16, true, 16, "st", ".v4.u32 [a], {x, x, x, x}");
OPERATION(load_1, false, 1, "ld", ".u8 %0, [a]");
OPERATION(load_2, false, 2, "ld", ".u16 %0, [a]");
OPERATION(load_4, false, 4, "ld", ".u32 %0, [a]");
OPERATION(load_8, false, 8, "ld", ".u64 d, [a]" FOLD_D);
OPERATION(load_16, false, 16, "ld", ".v2.u64 {d, e}, [a]; xor.b64 d, d, e" FOLD_D);
OPERATION(atomic_add, true, 4, "atom", ".add.u32 %0, [a], 7");
OPERATION(atomic_max, true, 4, "atom", ".max.s32 %0, [a], x");
OPERATION(atomic_increment, true, 4, "atom", ".inc.u32 %0, [a], x");
OPERATION(atomic_exchange_8, true, 8, "atom", ".exch.b64 d, [a], d" FOLD_D);
OPERATION(atomic_compare_4, true, 4, "atom", ".cas.b32 %0, [a], x, 7");
OPERATION(atomic_compare_8, true, 8, "atom", ".cas.b64 d, [a], d, 9" FOLD_D);
OPERATION(atomic_float, true, 4, "atom", ".add.f32 %0, [a], x");
OPERATION(atomic_double, true, 8, "atom", ".add.f64 d, [a], 0d3ff0000000000000" FOLD_D);
OPERATION(atomic_halves, true, 4, "atom", ".add.noftz.f16x2 %0, [a], x");
OPERATION(reduce_add, true, 4, "red", ".add.u32 [a], 7");
OPERATION(reduce_or, true, 4, "red", ".or.b32 [a], x");
OPERATION(reduce_add_8, true, 8, "red", ".add.u64 [a], d");
OPERATION(reduce_float, true, 4, "red", ".add.f32 [a], x");
#if __CUDA_ARCH_LIST__ >= 900
OPERATION(atomic_exchange_16, true, 16, "mov.b128 q, {d, d}; atom",
          ".exch.b128 q, [a], q; mov.b128 {d, e}, q" FOLD_D);
OPERATION(reduce_vector, true, 16, "red", ".add.v4.f32 [a], {x, x, x, x}");
#endif

// The same in C++, which leaves the space and the address's form to the compiler.
struct Write {
    static constexpr bool WRITES = true;
    static constexpr int BYTES = 4;
    static constexpr const char *NAME = "write";

    static INLINE void at(int *address)
    {
        *address = 7;
    }
};

struct Read {
    static constexpr bool WRITES = false;
    static constexpr int BYTES = 4;
    static constexpr const char *NAME = "read";

    static INLINE void at(int *address)
    {
        keep(*address);
    }
};
