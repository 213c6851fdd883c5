/* Loads, stores and atomics whose address each lane gives. */
#include "sass/table/patterns.h"

/* clang-format off */
/* Up to sm_89: .32, .S32, .64, .F32, .F16x2, .S64, .F64. Later: .32, .S32, .64, .S64, .128. */
WIDTH(old_atomic_bytes, BITS(73, 3), 4, 4, 8, 4, 4, 8, 8)
WIDTH(integer_bytes, BITS(73, 3), 4, 4, 8, 8, 16)
/* Two, four and eight halves of each kind; then one, two and four singles, twice; then a double. */
WIDTH(float_bytes, BITS(73, 4), 4, 8, 16, 4, 8, 16, BAD, BAD, BAD, 4, 8, 16, 4, 8, 16, 8)
WIDTH(quarter_bytes, BITS(73, 4), BAD, 4, 8, 16, 4, 8, 16)
WIDTH(matrices, BITS(72, 2), 1, 2, 4)
WIDTH(if_descriptor, BIT(76), 0, 2)
WIDTH(if_addressed, BITS(87, 4), 1, 1, 1, 1, 0, 1, 0, 0, 0, 1, 1, 1) /* not CCTL.IVALL and its kin */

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
#define FAR(name, at, pair_bit, descriptor_bit)                                                    \
    .space = SASS_SPACE_##name, .base = SASS_SRC_A, .pair = BIT(72), .uniform = BITS(at, 8),       \
    .wide_uniform = true, .uniform_pair = BIT(pair_bit), .descriptor = BIT(descriptor_bit)
#define NEAR(name, at) .space = SASS_SPACE_##name, .base = SASS_SRC_A, .uniform = BITS(at, 8), OFFSET
#define SCALED .scale = BITS(78, 2)
#define BANKED .space = SASS_SPACE_CONSTANT, LOADS, .bank = SASS_BANK

static const struct sass_address
    global_load = {FAR(GLOBAL, 32, 90, 76), OFFSET, LOADS},
    global_store = {FAR(GLOBAL, 64, 90, 76), OFFSET, STORES},
    global_atomic = {FAR(GLOBAL, 64, 70, 71), OFFSET, UPDATES},
    global_reduction = {FAR(GLOBAL, 64, 90, 71), OFFSET, UPDATES},
    multicast_load = {FAR(GLOBAL, 64, 70, 71), OFFSET, LOADS},
    new_global_atomic = {FAR(GLOBAL, 64, 63, 72), .offset = BITS(40, 23), UPDATES},
    long_load = {FAR(GLOBAL, 32, 75, 76), .offset = BITS(40, 17), .offset_shift = 5, LOADS},
    long_store = {FAR(GLOBAL, 64, 75, 76), .offset = BITS(40, 19), .offset_shift = 5, STORES},
    generic_load = {FAR(GENERIC, 32, 90, 76), OFFSET, LOADS},
    generic_store = {FAR(GENERIC, 64, 90, 76), OFFSET, STORES},
    generic_atomic = {FAR(GENERIC, 64, 70, 71), OFFSET, UPDATES},
    plain_load = {FAR(GENERIC, 32, 90, 76), .offset = SASS_IMMEDIATE, LOADS},
    plain_store = {FAR(GENERIC, 64, 90, 76), .offset = SASS_IMMEDIATE, STORES},
    generic_query = {FAR(GENERIC, 32, 90, 76), OFFSET},
    cached = {FAR(GENERIC, 32, 90, 76), .offset = SASS_IMMEDIATE},
    local_load = {NEAR(LOCAL, 32), LOADS},
    local_store = {NEAR(LOCAL, 64), STORES},
    local_cached = {NEAR(LOCAL, 32)},
    shared_load = {NEAR(SHARED, 32), SCALED, LOADS},
    shared_store = {NEAR(SHARED, 64), SCALED, STORES},
    shared_atomic = {NEAR(SHARED, 64), SCALED, UPDATES},
    row_load = {NEAR(SHARED, 32), LOADS},
    row_store = {NEAR(SHARED, 64), STORES},
    /* Another block's shared memory. The pair's upper word is the barrier that is told. */
    cluster_store = {NEAR(SHARED, 64), .uniform_pair = BIT(90), .wide_uniform = true, STORES},
    cluster_atomic = {NEAR(SHARED, 64), .uniform_pair = BIT(90), .wide_uniform = true, UPDATES},
    /* LDGSTS adds its uniform register to one side or the other. */
    copy_to = {.space = SASS_SPACE_SHARED, .base = SASS_DST, .offset = BITS(44, 20), STORES},
    copy_to_uniform = {.space = SASS_SPACE_SHARED, .base = SASS_DST, .uniform = SASS_SRC_C, .offset = BITS(44, 20), STORES},
    copy_from = {.space = SASS_SPACE_GLOBAL, .base = SASS_SRC_A, .uniform_pair = BIT(70), .offset = BITS(32, 12), LOADS},
    copy_from_uniform = {FAR(GLOBAL, 64, 70, 76), .offset = BITS(32, 12), LOADS},
    bank = {BANKED, .offset = SASS_BANK_OFFSET},
    bank_indexed = {BANKED, .base = SASS_SRC_A, .offset = SASS_BANK_OFFSET},
    bank_uniform = {BANKED, .uniform = SASS_SRC_A, .offset = SASS_BANK_OFFSET},
    long_bank_uniform = {BANKED, .uniform = SASS_SRC_A, .offset = BITS(37, 17)},
    uniform_load = {.space = SASS_SPACE_GLOBAL, .uniform = SASS_SRC_A, .wide_uniform = true, .offset = BITS(38, 32), LOADS};

#define LOADED D_OF(BY(data_words))
#define STORED(at) READ(at, BY(data_words))
#define DATA(place) AT(place, BY(data_bytes))
#define IF_WANTED {.kind = PATTERN_PREDICATE, .inverted = true, .field = BITS(64, 4), N(1)}
#define REDUCE(place, type) AT(place, BY(type##_bytes)), READ(32, BY(type##_words))
#define ATOMIC(place, type) D_OF(BY(type##_words)), REDUCE(place, type)
#define SWAP(place, type) ATOMIC(place, type), READ(64, BY(type##_words))
#define EITHER (S(1) | U(4))

const struct sass_form sass_memory_forms[] = {
    /* Loads and stores */
    {FORM("LDG",     0x181, EITHER, ALL, QUEUED), {P_OUT, LOADED, DATA(global_load), IF_WANTED}, .rule = RULE_LOAD},
    {FORM("STG",     0x186, EITHER, ALL, QUEUED), {DATA(global_store), STORED(32)}, .rule = RULE_STORE},
    {FORM("LDG.256", 0x17e, U(4), FROM(100), QUEUED), {WRITE(64, N(4)), WRITE(16, N(4)), AT(long_load, N(32))}},
    {FORM("STG.256", 0x17f, U(4), FROM(100), QUEUED), {AT(long_store, N(32)), READ(32, N(4)), READ(16, N(4))}},
    {FORM("LD",      0x180, S(4), ALL, QUEUED), {LOADED, DATA(plain_load), IF_WANTED}, .rule = RULE_LOAD},
    {FORM("LD",      0x180, U(4), ALL, QUEUED), {LOADED, DATA(generic_load), IF_WANTED}, .rule = RULE_LOAD},
    {FORM("ST",      0x185, S(1), ALL, QUEUED), {DATA(plain_store), STORED(64)}, .rule = RULE_STORE},
    {FORM("ST",      0x185, U(4), ALL, QUEUED), {DATA(generic_store), STORED(32)}, .rule = RULE_STORE},
    {FORM("LDL",     0x183, S(4) | U(4), ALL, QUEUED), {LOADED, DATA(local_load)}, .rule = RULE_LOAD},
    {FORM("STL",     0x187, EITHER, ALL, QUEUED), {DATA(local_store), STORED(32)}, .rule = RULE_STORE},
    {FORM("LDS",     0x184, S(4) | U(4), ALL, QUEUED), {LOADED, DATA(shared_load)}, .rule = RULE_LOAD},
    {FORM("STS",     0x188, EITHER, ALL, QUEUED), {DATA(shared_store), STORED(32)}, .rule = RULE_STORE},
    {FORM("LDSM",    0x03b, S(4) | U(4), ALL, QUEUED), {D_OF(BY(matrices_loaded)), AT(row_load, N(16))}},
    {FORM("STSM",    0x044, S(4) | U(4), FROM(90), QUEUED), {AT(row_store, N(16)), READ(32, BY(matrices))}},
    {FORM("STAS",    0x1bd, U(6), FROM(90), QUEUED), {DATA(cluster_store), STORED(32)}},
    {FORM("LDGSTS",  0x1ae, U(7), FROM(80), QUEUED), {DATA(copy_to), DATA(copy_from_uniform), P_IN}},
    {FORM("LDGSTS",  0x1ae, U(6), FROM(80), QUEUED), {DATA(copy_to_uniform), UREAD(64, BY(if_descriptor)), DATA(copy_from), P_IN}},

    /* Constant banks */
    {FORM("LDC",     0x182, S(5), ALL, QUEUED), {LOADED, DATA(bank_indexed)}, WHEN(IS(78, 2, 0)), .rule = RULE_LOAD},
    {UFORM("ULDC",   0x0b9, S(5), UP_TO(90), UNIFORM), {LOADED, DATA(bank)}, .rule = RULE_LOAD},
    {UFORM("ULDC",   0x0bb, U(5), UP_TO(90), UNIFORM), {LOADED, DATA(bank_uniform)}, .rule = RULE_LOAD},
    {UFORM("ULDC",   0x0b8, U(4), UP_TO(90), UNIFORM), {LOADED, DATA(uniform_load), P_IN}, .rule = RULE_LOAD},
    {UFORM("LDCU",   0x1ac, U(3), FROM(100), QUEUED), {LOADED, DATA(long_bank_uniform)}, WHEN(IS(80, 2, 0)), .rule = RULE_LOAD},
    {UFORM("LDCU",   0x1ac, U(4), FROM(100), QUEUED), {LOADED, DATA(uniform_load), P_IN}, WHEN(IS(80, 2, 0)), .rule = RULE_LOAD},

    /* Atomics and reductions */
    {FORM("ATOM",      0x18a, EITHER, UP_TO(89), QUEUED), {P_OUT, ATOMIC(generic_atomic, old_atomic)}},
    {FORM("ATOM",      0x18a, EITHER, FROM(90), QUEUED), {P_OUT, ATOMIC(generic_atomic, integer)}},
    {FORM("ATOM",      0x1a2, EITHER, FROM(90), QUEUED), {P_OUT, ATOMIC(generic_atomic, float)}},
    {FORM("ATOM",      0x18b, S(1), ALL, QUEUED), {P_OUT, SWAP(generic_atomic, integer)}},
    {FORM("ATOMG",     0x1a8, EITHER, UP_TO(89), QUEUED), {P_OUT, ATOMIC(global_atomic, old_atomic)}},
    {FORM("ATOMG",     0x1a8, EITHER, FROM(90), QUEUED), {P_OUT, ATOMIC(global_atomic, integer)}},
    {FORM("ATOMG",     0x1a3, EITHER, FROM(90), QUEUED), {P_OUT, ATOMIC(global_atomic, float)}},
    {FORM("ATOMG",     0x1a9, S(1), ALL, QUEUED), {P_OUT, SWAP(global_atomic, integer)}},
    {FORM("ATOMS",     0x18c, EITHER, ALL, QUEUED), {ATOMIC(shared_atomic, integer)}},
    {FORM("ATOMS",     0x18c, U(7), FROM(80), QUEUED), {D, AT(shared_atomic, N(4))}},
    {FORM("ATOMS",     0x18d, S(1), ALL, QUEUED), {SWAP(shared_atomic, integer)}},
    {FORM("ATOMS",     0x18d, S(2), FROM(100), QUEUED), {P_OUT, REDUCE(shared_atomic, integer), READ(64, BY(integer_words))}},
    {FORM("RED",       0x18e, S(4) | U(4), UP_TO(89), QUEUED), {REDUCE(global_reduction, old_atomic)}},
    {FORM("REDG",      0x18e, S(4) | U(4), FROM(90), QUEUED), {REDUCE(global_reduction, integer)}},
    {FORM("REDG",      0x1a6, S(4) | U(4), FROM(90), QUEUED), {REDUCE(global_reduction, float)}},
    {FORM("REDAS",     0x1be, U(6), FROM(90), QUEUED), {REDUCE(cluster_atomic, integer)}},
    {FORM("LDGMC",     0x1a4, U(4), FROM(90), QUEUED), {D_OF(BY(integer_words)), AT(multicast_load, BY(integer_bytes))}},
    {FORM("LDGMC",     0x1a5, U(4), FROM(90), QUEUED), {D_OF(BY(float_words)), AT(multicast_load, BY(float_bytes))}, WHEN(CLEAR(89))},
    {FORM("LDGMC",     0x1a5, U(4), FROM(100), QUEUED), {D_OF(BY(quarter_words)), AT(new_global_atomic, BY(quarter_bytes))}},

    /* Addresses that are neither loaded nor stored */
    {FORM("QSPC",  0x1aa, EITHER, ALL, QUEUED), {P_OUT, D, AT(generic_query, N(0))}},
    {FORM("CCTL",  0x18f, S(4), ALL, QUEUED), NOTHING, WHEN(AMONG(87, 4, 0x1d0))},
    {FORM("CCTL",  0x18f, S(4), ALL, QUEUED), {AT(cached, BY(if_addressed))}},
    {FORM("CCTLL", 0x190, S(4), ALL, QUEUED), {AT(local_cached, N(0))}},
    {FORM("CCTL.LDCU", 0x140, U(2), FROM(100), QUEUED), {UREAD(24, N(2))}},
    LAST_ROW,
};
/* clang-format on */
