/* Loads, stores and atomics whose address each lane gives. */
#include "sass/table/patterns.h"

/* clang-format off */
/* Up to sm_89: .32, .S32, .64, .F32, .F16x2, .S64, .F64. Later: .32, .S32, .64, .S64, .128. */
WIDTH(old_atomic_bytes, BITS(73, 3), 4, 4, 8, 4, 4, 8, 8)
WIDTH(integer_bytes, BITS(73, 3), 4, 4, 8, 8, 16)
/* Two, four and eight halves of each kind; then one, two and four singles, twice; then a double. */
WIDTH(float_bytes, BITS(73, 4), 4, 8, 16, 4, 8, 16, BAD, BAD, BAD, 4, 8, 16, 4, 8, 16, 8)
WIDTH(quarter_bytes, BITS(73, 4), BAD, 4, 8, 16, 4, 8, 16)
WIDTH(copied_bytes, BITS(74, 2), 4, 8, 16)
WIDTH(matrices, BITS(72, 2), 1, 2, 4)
WIDTH(if_descriptor, BIT(76), 0, 2)

/* Of 256 bits, the words that a mask selects are packed into the registers of their half. */
#define SELECTED(name, field, more)                                                                \
    static uint32_t name(struct sass_insn insn)                                                    \
    {                                                                                              \
        return (uint32_t)__builtin_popcount(sass_get(insn, field) << 4 | sass_get(insn, more));    \
    }
SELECTED(low_loaded, BITS(57, 4), 0)
SELECTED(high_loaded, BITS(61, 3), BIT(72))
SELECTED(low_stored, BITS(59, 4), 0)
SELECTED(high_stored, BIT(63), BITS(88, 3))

#define WORDS_OF(name, bytes)                                                                      \
    static uint32_t name(struct sass_insn insn)                                                    \
    {                                                                                              \
        return bytes(insn) == BAD ? BAD : bytes(insn) / 4;                                         \
    }
WORDS_OF(old_atomic_words, old_atomic_bytes)
WORDS_OF(integer_words, integer_bytes)
WORDS_OF(float_words, float_bytes)
WORDS_OF(quarter_words, quarter_bytes)
/* clang-format on */

static uint32_t matrices_loaded(struct sass_insn insn)
{
    enum {
        TRANSPOSED_16_BY_16 = 4
    };

    if (sass_get(insn, BITS(78, 3)) != TRANSPOSED_16_BY_16)
        return matrices(insn);
    return matrices(insn) <= 2 ? 2 * matrices(insn) : BAD;
}

#define LOADS .loads = true
#define STORES .stores = true
#define UPDATES LOADS, STORES
#define OFFSET .offset = SASS_MEMORY_OFFSET

/* clang-format off */
/* A 64-bit address, with a uniform pair at bit `at`. Atomics have their flags in other places. */
#define WIDE(name, at, pair_bit, descriptor_bit)                                                   \
    .space = SASS_SPACE_##name, .base = SASS_SRC_A, .uniform = BITS(at, 8), .wide_uniform = true,  \
    .uniform_pair = BIT(pair_bit), .descriptor = BIT(descriptor_bit)
#define FAR(...) WIDE(__VA_ARGS__), .pair = BIT(72) /* .E */
#define NEAR(name, at) .space = SASS_SPACE_##name, .base = SASS_SRC_A, .uniform = BITS(at, 8), OFFSET
#define IF_WANTED(at) .wanted = BITS(at, 4), .wanted_inverted = true
#define COPIES LOADS, .wanted = SASS_PREDICATE_SRC, .zero_fills = BIT(82)
#define SCALED .scale = BITS(78, 2)
#define BANKED .space = SASS_SPACE_CONSTANT, LOADS, .bank = SASS_BANK

static const struct sass_address
    global_load = {FAR(GLOBAL, 32, 90, 76), OFFSET, LOADS, IF_WANTED(64)},
    global_store = {FAR(GLOBAL, 64, 90, 76), OFFSET, STORES},
    global_atomic = {FAR(GLOBAL, 64, 70, 71), OFFSET, UPDATES},
    global_reduction = {FAR(GLOBAL, 64, 90, 71), OFFSET, UPDATES},
    multicast_load = {FAR(GLOBAL, 64, 70, 71), OFFSET, LOADS},
    /* From sm_100 a uniform register takes eight bits, and the flags that were there have moved. */
    new_global_atomic = {FAR(GLOBAL, 64, 63, 76), .offset = BITS(40, 23), UPDATES},
    new_generic_atomic = {FAR(GENERIC, 64, 63, 76), .offset = BITS(40, 23), UPDATES},
    new_global_float = {FAR(GLOBAL, 64, 63, 90), .offset = BITS(40, 23), UPDATES},
    new_generic_float = {FAR(GENERIC, 64, 63, 90), .offset = BITS(40, 23), UPDATES},
    new_reduction = {FAR(GLOBAL, 64, 90, 81), OFFSET, UPDATES},
    new_multicast_load = {FAR(GLOBAL, 64, 81, 82), OFFSET, LOADS},
    long_load = {WIDE(GLOBAL, 32, 75, 76), .offset = BITS(40, 17), .offset_shift = 5, LOADS, IF_WANTED(87)},
    long_store = {WIDE(GLOBAL, 64, 75, 76), .offset = BITS(40, 19), .offset_shift = 5, STORES},
    generic_load = {FAR(GENERIC, 32, 90, 76), OFFSET, LOADS, IF_WANTED(64)},
    generic_store = {FAR(GENERIC, 64, 90, 76), OFFSET, STORES},
    generic_atomic = {FAR(GENERIC, 64, 70, 71), OFFSET, UPDATES},
    generic_counter = {NEAR(GENERIC, 64), .pair = BIT(72), .uniform_pair = BIT(70), .wide_uniform = true, UPDATES},
    plain_load = {FAR(GENERIC, 32, 90, 76), .offset = SASS_IMMEDIATE, LOADS, IF_WANTED(64)},
    plain_store = {FAR(GENERIC, 64, 90, 76), .offset = SASS_IMMEDIATE, STORES},
    generic_query = {NEAR(GENERIC, 32), .pair = BIT(72), .uniform_pair = BIT(90), .wide_uniform = true},
    cached = {FAR(GENERIC, 32, 90, 76), .offset = SASS_IMMEDIATE},
    local_load = {NEAR(LOCAL, 32), LOADS},
    local_store = {NEAR(LOCAL, 64), STORES},
    local_cached = {NEAR(LOCAL, 32)},
    shared_load = {NEAR(SHARED, 32), SCALED, LOADS},
    shared_store = {NEAR(SHARED, 64), SCALED, STORES},
    shared_atomic = {NEAR(SHARED, 64), SCALED, UPDATES},
    row_load = {NEAR(SHARED, 32), LOADS, .matrices = matrices_loaded},
    row_store = {NEAR(SHARED, 64), STORES, .matrices = matrices},
    /* Another block's shared memory. The pair's upper word is the barrier that is told. */
    cluster_store = {NEAR(SHARED, 64), .uniform_pair = BIT(90), .wide_uniform = true, STORES, .tells_barrier = true},
    cluster_atomic = {NEAR(SHARED, 64), .uniform_pair = BIT(72), .wide_uniform = true, UPDATES, .tells_barrier = true},
    /* LDGSTS adds its uniform register to one side or the other. */
    copy_to = {.space = SASS_SPACE_SHARED, .base = SASS_DST, .offset = BITS(44, 20), STORES},
    copy_to_uniform = {.space = SASS_SPACE_SHARED, .base = SASS_DST, .uniform = SASS_SRC_C, .offset = BITS(44, 20), STORES},
    copy_from = {.space = SASS_SPACE_GLOBAL, .base = SASS_SRC_A, .uniform_pair = BIT(70), .offset = BITS(32, 12), COPIES},
    copy_from_uniform = {WIDE(GLOBAL, 64, 70, 76), .offset = BITS(32, 12), COPIES},
    new_copy_from = {.space = SASS_SPACE_GLOBAL, .base = SASS_SRC_A, .uniform_pair = BIT(83), .offset = BITS(32, 12), COPIES},
    new_copy_from_uniform = {WIDE(GLOBAL, 64, 83, 76), .offset = BITS(32, 12), COPIES},
    bank = {BANKED, .offset = SASS_BANK_OFFSET},
    bank_indexed = {BANKED, .base = SASS_SRC_A, .offset = SASS_BANK_OFFSET},
    bank_uniform = {BANKED, .uniform = SASS_SRC_A, .offset = SASS_BANK_OFFSET},
    long_bank_uniform = {BANKED, .uniform = SASS_SRC_A, .offset = BITS(37, 17)},
    uniform_store = {.space = SASS_SPACE_GLOBAL, .uniform = SASS_SRC_A, .wide_uniform = true, OFFSET, STORES},
    uniform_reduction = {.space = SASS_SPACE_GLOBAL, .uniform = SASS_SRC_A, .wide_uniform = true, OFFSET, UPDATES},
    uniform_load = {.space = SASS_SPACE_GLOBAL, .uniform = SASS_SRC_A, .wide_uniform = true, .offset = BITS(38, 32), LOADS};

#define LOADED D_OF(BY(data_words))
#define STORED(at) READ(at, BY(data_words))
#define DATA(place) AT(place, BY(data_bytes))
#define COPIED(place) AT(place, BY(copied_bytes))
#define NEXT_IS_DESCRIPTOR UREAD(64, BY(if_descriptor))
#define WANTED(at) {.kind = PATTERN_PREDICATE, .inverted = true, .field = BITS(at, 4), N(1)}
#define REDUCE(place, type) AT(place, BY(type##_bytes)), READ(32, BY(type##_words))
#define ATOMIC(place, type) D_OF(BY(type##_words)), REDUCE(place, type)
#define SWAP(place, type) ATOMIC(place, type), READ(64, BY(type##_words))
#define COUNT(place) D_OF(BY(integer_words)), AT(place, BY(integer_bytes)) /* .ARRIVE, .POPC.INC */
#define GATHER(place, type) {D_OF(BY(type##_words)), AT(place, BY(type##_bytes))}
#define WHOLE_CACHE 0x1d0 /* .IVALL, .IVALLP, .WBALL and .WBALLP */
#define EITHER (S(1) | U(4))

const struct sass_form sass_memory_forms[] = {
    /* Loads and stores */
    {UNKNOWN(0x180, SM(75)), WHEN(SET(87))}, /* .ZD */
    {UNKNOWN(0x184, SM(75)), WHEN(SET(87))},
    {FORM("LDG",     0x181, EITHER, ALL, QUEUED), {P_OUT, LOADED, DATA(global_load), WANTED(64)}, .rule = RULE_LOAD},
    {FORM("STG",     0x186, EITHER, ALL, QUEUED), {DATA(global_store), STORED(32)}, .rule = RULE_STORE},
    {FORM("LDG.256", 0x17e, U(4), FROM(100), QUEUED), {WRITE(64, BY(high_loaded)), D_OF(BY(low_loaded)), AT(long_load, N(32)), WANTED(87)}},
    {FORM("STG.256", 0x17f, U(4), FROM(100), QUEUED), {AT(long_store, N(32)), READ(32, BY(low_stored)), READ(16, BY(high_stored))}},
    {FORM("LD",      0x180, S(4), ALL, QUEUED), {LOADED, DATA(plain_load), WANTED(64)}, .rule = RULE_LOAD},
    {FORM("LD",      0x180, U(4), ALL, QUEUED), {LOADED, DATA(generic_load), WANTED(64)}, .rule = RULE_LOAD},
    {FORM("ST",      0x185, S(1), ALL, QUEUED), {DATA(plain_store), STORED(64)}, .rule = RULE_STORE},
    {FORM("ST",      0x185, U(4), ALL, QUEUED), {DATA(generic_store), STORED(32)}, .rule = RULE_STORE},
    {UNKNOWN(0x183, ALL), WHEN(SET(76))}, /* with a descriptor */
    {UNKNOWN(0x187, ALL), WHEN(SET(76))},
    {FORM("LDL",     0x183, S(4) | U(4), ALL, QUEUED), {LOADED, DATA(local_load)}, .rule = RULE_LOAD},
    {FORM("STL",     0x187, EITHER, ALL, QUEUED), {DATA(local_store), STORED(32)}, .rule = RULE_STORE},
    {FORM("LDS",     0x184, S(4) | U(4), ALL, QUEUED), {LOADED, DATA(shared_load)}, .rule = RULE_LOAD},
    {FORM("STS",     0x188, EITHER, ALL, QUEUED), {DATA(shared_store), STORED(32)}, .rule = RULE_STORE},
    {UNKNOWN(0x03b, UP_TO(90)), WHEN(SET(80))},
    {FORM("LDSM",    0x03b, S(4) | U(4), ALL, QUEUED), {D_OF(BY(matrices_loaded)), AT(row_load, N(16))}},
    {FORM("STSM",    0x044, S(4) | U(4), FROM(90), QUEUED), {AT(row_store, N(16)), READ(32, BY(matrices))}},
    {FORM("STAS",    0x1bd, U(6), FROM(90), QUEUED), {DATA(cluster_store), STORED(32)}},
    {UFORM("USTGR",  0x177, U(1), BETWEEN(100, 110), QUEUED), {DATA(uniform_store), STORED(32)}},
    {FORM("LDGSTS",  0x1ae, U(7), BETWEEN(80, 90), QUEUED), {DATA(copy_to), DATA(copy_from_uniform), P_IN}},
    {FORM("LDGSTS",  0x1ae, U(6), BETWEEN(80, 90), QUEUED), {DATA(copy_to_uniform), NEXT_IS_DESCRIPTOR, DATA(copy_from), P_IN}},
    {FORM("LDGSTS",  0x1ae, U(7), FROM(100), QUEUED), {COPIED(copy_to), COPIED(new_copy_from_uniform), P_IN}},
    {FORM("LDGSTS",  0x1ae, U(6), FROM(100), QUEUED), {COPIED(copy_to_uniform), NEXT_IS_DESCRIPTOR, COPIED(new_copy_from), P_IN}},

    /* Constant banks */
    {FORM("LDC",     0x182, S(5), ALL, QUEUED), {LOADED, DATA(bank_indexed)}, WHEN(IS(78, 2, 0)), .rule = RULE_LOAD},
    {UFORM("ULDC",   0x0b9, S(5), UP_TO(90), UNIFORM), {LOADED, DATA(bank)}, .rule = RULE_LOAD},
    {UFORM("ULDC",   0x0bb, U(5), UP_TO(90), UNIFORM), {LOADED, DATA(bank_uniform)}, .rule = RULE_LOAD},
    {UFORM("ULDC",   0x0b8, U(4), UP_TO(90), UNIFORM), {LOADED, DATA(uniform_load), P_IN}, .rule = RULE_LOAD},
    {UFORM("LDCU",   0x1ac, U(3), FROM(100), QUEUED), {LOADED, DATA(long_bank_uniform)}, WHEN(IS(80, 2, 0)), .rule = RULE_LOAD},
    {UFORM("LDCU",   0x1ac, U(4), FROM(100), QUEUED), {LOADED, DATA(uniform_load), P_IN}, WHEN(IS(80, 2, 0)), .rule = RULE_LOAD},

    /* Atomics and reductions */
    {FORM("ATOM",      0x18a, EITHER, UP_TO(89), QUEUED), {P_OUT, ATOMIC(generic_atomic, old_atomic)}},
    {FORM("ATOM",      0x18a, EITHER, SM(90), QUEUED), {P_OUT, ATOMIC(generic_atomic, integer)}},
    {FORM("ATOM",      0x1a2, EITHER, SM(90), QUEUED), {P_OUT, ATOMIC(generic_atomic, float)}},
    {FORM("ATOM",      0x18a, S(1), FROM(100), QUEUED), {P_OUT, ATOMIC(generic_atomic, integer)}},
    {FORM("ATOM",      0x1a2, S(1), FROM(100), QUEUED), {P_OUT, ATOMIC(generic_atomic, float)}},
    {FORM("ATOM",      0x18a, U(4), FROM(100), QUEUED), {P_OUT, ATOMIC(new_generic_atomic, integer)}},
    {FORM("ATOM",      0x1a2, U(4), FROM(100), QUEUED), {P_OUT, ATOMIC(new_generic_float, float)}},
    {FORM("ATOM",      0x18a, U(7), BETWEEN(80, 89), QUEUED), {P_OUT, COUNT(generic_counter)}},
    {FORM("ATOM",      0x18b, S(1), ALL, QUEUED), {P_OUT, SWAP(generic_atomic, integer)}},
    {FORM("ATOMG",     0x1a8, EITHER, UP_TO(89), QUEUED), {P_OUT, ATOMIC(global_atomic, old_atomic)}},
    {FORM("ATOMG",     0x1a8, EITHER, SM(90), QUEUED), {P_OUT, ATOMIC(global_atomic, integer)}},
    {FORM("ATOMG",     0x1a3, EITHER, SM(90), QUEUED), {P_OUT, ATOMIC(global_atomic, float)}},
    {FORM("ATOMG",     0x1a8, S(1), FROM(100), QUEUED), {P_OUT, ATOMIC(global_atomic, integer)}},
    {FORM("ATOMG",     0x1a3, S(1), FROM(100), QUEUED), {P_OUT, ATOMIC(global_atomic, float)}},
    {FORM("ATOMG",     0x1a8, U(4), FROM(100), QUEUED), {P_OUT, ATOMIC(new_global_atomic, integer)}},
    {FORM("ATOMG",     0x1a3, U(4), FROM(100), QUEUED), {P_OUT, ATOMIC(new_global_float, float)}},
    {FORM("ATOMG",     0x1a9, S(1), ALL, QUEUED), {P_OUT, SWAP(global_atomic, integer)}},
    {UNKNOWN(0x18c, UP_TO(89)), WHEN(SET(75))},
    {UNKNOWN(0x18d, UP_TO(89)), WHEN(SET(75))},
    {FORM("ATOMS",     0x18c, EITHER, ALL, QUEUED), {ATOMIC(shared_atomic, integer)}},
    {FORM("ATOMS",     0x18c, U(7), FROM(80), QUEUED), {COUNT(shared_atomic)}},
    {FORM("ATOMS",     0x18d, S(1), ALL, QUEUED), {SWAP(shared_atomic, integer)}},
    {FORM("ATOMS",     0x18d, S(2), FROM(100), QUEUED), {P_OUT, REDUCE(shared_atomic, integer), READ(64, BY(integer_words))}},
    {FORM("RED",       0x18e, S(4) | U(4), UP_TO(89), QUEUED), {REDUCE(global_reduction, old_atomic)}},
    {FORM("REDG",      0x18e, S(4) | U(4), SM(90), QUEUED), {REDUCE(global_reduction, integer)}},
    {FORM("REDG",      0x1a6, S(4) | U(4), SM(90), QUEUED), {REDUCE(global_reduction, float)}},
    {FORM("REDG",      0x18e, S(4) | U(4), FROM(100), QUEUED), {REDUCE(new_reduction, integer)}},
    {FORM("REDG",      0x1a6, S(4) | U(4), FROM(100), QUEUED), {REDUCE(new_reduction, float)}},
    {UFORM("UREDGR",   0x178, U(1), BETWEEN(100, 110), QUEUED), {REDUCE(uniform_reduction, integer)}},
    {FORM("REDAS",     0x1be, U(6), FROM(90), QUEUED), {REDUCE(cluster_atomic, integer)}},
    {FORM("LDGMC",     0x1a4, U(4), SM(90), QUEUED), GATHER(multicast_load, integer)},
    {FORM("LDGMC",     0x1a5, U(4), SM(90), QUEUED), GATHER(multicast_load, float)},
    {FORM("LDGMC",     0x1a4, U(4), FROM(100), QUEUED), GATHER(new_multicast_load, integer)},
    {FORM("LDGMC",     0x1a5, U(4), FROM(100), QUEUED), GATHER(new_multicast_load, float), WHEN(CLEAR(87))},
    {FORM("LDGMC",     0x1a5, U(4), BETWEEN(100, 110), QUEUED), GATHER(new_multicast_load, quarter)},

    /* Addresses that are neither loaded nor stored */
    {FORM("QSPC",  0x1aa, EITHER, ALL, QUEUED), {P_OUT, D, AT(generic_query, N(0))}},
    {FORM("CCTL",  0x18f, S(4), ALL, QUEUED), NOTHING, WHEN(AMONG(87, 4, WHOLE_CACHE))},
    {FORM("CCTL",  0x18f, S(4), ALL, QUEUED), {AT(cached, N(0))}, WHEN(CLEAR(76))},
    {FORM("CCTLL", 0x190, S(4), ALL, QUEUED), {AT(local_cached, N(0))}},
    {FORM("CCTL.LDCU", 0x140, U(2), FROM(100), QUEUED), {UREAD(24, N(2))}},
    LAST_ROW,
};
/* clang-format on */
