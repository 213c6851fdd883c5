/* The words that the table is written in. Only the table's own files include this. */
#ifndef WARPGUARD_SASS_TABLE_PATTERNS_H
#define WARPGUARD_SASS_TABLE_PATTERNS_H

#include "sass/table/form.h"

/* clang-format off */

/* A row is {FORM(...), {patterns, in the order that nvdisasm prints them}, whatever else}. */
#define ROW(name, code, in_shapes, in_families, is_uniform, run_by)                                \
    .mnemonic = (name), .operation = (code), .shapes = (in_shapes), .families = (in_families),     \
    .uniform = (is_uniform), .unit = UNIT_##run_by
#define FORM(name, code, shapes, families, unit) ROW(name, code, shapes, families, false, unit)
#define UFORM(name, code, shapes, families, unit) ROW(name, code, shapes, families, true, unit)
/* Takes instructions from the rows after it, on architectures that lack one of their modes. */
#define UNKNOWN(code, in_families) .mnemonic = "?", .operation = (code), .shapes = ALL, .families = (in_families), .unknown = true
#define LAST_ROW {.mnemonic = NULL}

#define ALL 0xffff
#define SM(number) SASS_SM##number
#define FROM(number) (ALL & ~(SM(number) - 1))
#define UP_TO(number) (2 * SM(number) - 1)
#define BETWEEN(first, last) (FROM(first) & UP_TO(last))
#define WIDE_INTEGERS (SM(107) | SM(120))

/* A shape without SASS_UNIFORM and with it, and the usual sets of them. */
#define S(shape) (1 << (shape))
#define U(shape) (0x100 << (shape))
#define B_ANY (S(1) | S(4) | S(5) | U(6))
#define C_ANY (S(1) | S(2) | S(3) | U(7))
#define BC_ANY (B_ANY | C_ANY)

#define BIT(at) SASS_FIELD(at, 1)
#define BITS(first, width) SASS_FIELD(first, width)
#define IS(at, width, value) {BITS(at, width), 1 << (value)}
#define AMONG(at, width, values) {BITS(at, width), (values)}
#define SET(at) IS(at, 1, 1)
#define CLEAR(at) IS(at, 1, 0)
#define WHEN(...) .when = {__VA_ARGS__}

/* Defines a width by listing it for each value of a field. A value past the list is unknown. */
#define BAD SASS_BAD_WIDTH
#define WIDTH(name, field, ...)                                                                    \
    static inline uint32_t name(struct sass_insn insn)                                             \
    {                                                                                              \
        static const uint16_t widths[] = {__VA_ARGS__};                                            \
        uint32_t value = sass_get(insn, field);                                                    \
                                                                                                   \
        return value < ARRAY_LENGTH(widths) ? widths[value] : BAD;                                 \
    }

/* A pattern ends in N(so many registers) or BY(a width). */
#define N(number) .count = (number)
#define BY(function) .width = (function)
#define READ(at, size) {.kind = PATTERN_REGISTER, .field = BITS(at, 8), size}
#define WRITE(at, size) {.kind = PATTERN_REGISTER, .written = true, .field = BITS(at, 8), size}
#define UREAD(at, size) {.kind = PATTERN_UNIFORM, .field = BITS(at, 8), size}
#define UWRITE(at, size) {.kind = PATTERN_UNIFORM, .written = true, .field = BITS(at, 8), size}
#define TEST(at, size) {.kind = PATTERN_PREDICATE, .field = BITS(at, 4), size}
#define UTEST(at, size) {.kind = PATTERN_UNIFORM_PREDICATE, .field = BITS(at, 4), size}
#define FLAG(at, size) {.kind = PATTERN_PREDICATE, .written = true, .field = BITS(at, 3), size}
#define NUMBER(at, width) {.kind = PATTERN_NUMBER, .field = BITS(at, width), N(1)}
#define AT(place, bytes) {.kind = PATTERN_ADDRESS, .address = &(place), bytes}
#define NOTHING {{.kind = PATTERN_END}}

#define D_OF(size) WRITE(16, size)
#define A_OF(size) READ(24, size)
#define B_OF(size) {.kind = PATTERN_B, size}
#define C_OF(size) {.kind = PATTERN_C, size}
#define SLOT_OF(size) {.kind = PATTERN_SLOT, size}
#define D D_OF(N(1))
#define A A_OF(N(1))
#define B B_OF(N(1))
#define C C_OF(N(1))
#define SLOT SLOT_OF(N(1))
#define D2 D_OF(N(2))
#define A2 A_OF(N(2))
#define B2 B_OF(N(2))
#define C2 C_OF(N(2))
#define SLOT2 SLOT_OF(N(2))
#define UD UWRITE(16, N(1))
#define P_OUT FLAG(81, N(1))
#define P_OUTS P_OUT, FLAG(84, N(1))
#define P_IN TEST(87, N(1))
#define CARRY_IN TEST(87, BY(if_carried))
#define CARRIES_IN CARRY_IN, TEST(77, BY(if_carried))
#define SHIFTED_SUM(upper) {D, P_OUT, A, B, C_OF(upper), NUMBER(75, 5), CARRY_IN}
#define PACKING {D, A_OF(BY(if_packs_a)), B, C_OF(BY(if_merges_c))}
#define MASK_READ {.kind = PATTERN_PREDICATE_MASK, N(1)}
#define MASK_WRITTEN {.kind = PATTERN_PREDICATE_MASK, .written = true, N(1)}

WIDTH(if_carried, BIT(74), 0, 1)   /* .X */
WIDTH(if_chained, BIT(72), 0, 1)   /* .EX */
WIDTH(moved, BIT(80), 1, 2)        /* .64 */
WIDTH(compared, BIT(80), 1, 2)     /* .U64, .S64 */
WIDTH(ordered, BIT(74), 1, 2)      /* .U64, .S64 */
WIDTH(data_bytes, SASS_ACCESS_SIZE, 1, 1, 2, 2, 4, 8, 16, 16)
WIDTH(data_words, SASS_ACCESS_SIZE, 1, 1, 1, 1, 1, 2, 4, 4)

/* clang-format on */

/* LEA.HI shifts a pair, unless .SX32 makes the upper word from the sign. */
static inline uint32_t if_pair_shifted(struct sass_insn insn)
{
    return sass_get(insn, BIT(80)) && !sass_get(insn, BIT(73));
}

/* F2FP converts B. It may pack A beside that, and merge C in or round by it. */
static inline uint32_t if_packs_a(struct sass_insn insn)
{
    return !sass_get(insn, BIT(89)) && sass_get(insn, BIT(78)) == sass_get(insn, BIT(90));
}

static inline uint32_t if_merges_c(struct sass_insn insn)
{
    return !sass_get(insn, BIT(89)) &&
           (sass_get(insn, BIT(78)) || sass_get(insn, BIT(90)) || sass_get(insn, BIT(81)));
}

#endif
