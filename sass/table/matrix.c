/* Matrix products, and the tensor memory that holds their operands from sm_100 on. */
#include "sass/table/patterns.h"

/* The registers of each lane that a warp's product takes. Sparse ones store half of A. */
struct fragments {
    uint16_t a;
    uint16_t b;
    uint16_t sums;
};

/* For a product of m by k and k by 8, with `bits` in each factor and `sum_bits` in each sum. */
static struct fragments fragments(uint32_t m, uint32_t k, uint32_t bits, uint32_t sum_bits,
                                  uint32_t sparse)
{
    enum {
        WARP_BITS = 32 * 32
    };
    uint32_t a = m * k * bits / WARP_BITS >> sparse;
    uint32_t b = k * 8 * bits / WARP_BITS;

    if (a == 0 || b == 0 || (bits == 16 && a < 2) || (bits < 64 && a > 4))
        return (struct fragments){BAD, BAD, BAD};
    return (struct fragments){(uint16_t)a, (uint16_t)b, (uint16_t)(m * 8 * sum_bits / WARP_BITS)};
}

static struct fragments halves(struct sass_insn insn)
{
    static const uint8_t depths[2][4] = {{8, 16, 4, 0}, {8, 16, 0, 32}};
    uint32_t sparse = sass_get(insn, BIT(73));
    uint32_t k = depths[sparse][sass_get(insn, BIT(75)) | sass_get(insn, BIT(78)) << 1];

    return fragments(16, k, sass_get(insn, BIT(83)) ? 32 : 16, sass_get(insn, BIT(76)) ? 32 : 16,
                     sparse);
}

static struct fragments integers(struct sass_insn insn)
{
    static const uint8_t depths[] = {16, 0, 32, 64, 16, 32, 64, 128};
    static const uint8_t bits[] = {8, 0, 0, 4};
    uint32_t shape = sass_get(insn, BIT(75)) | sass_get(insn, BITS(85, 2)) << 1;
    uint32_t width = bits[sass_get(insn, BITS(83, 2))];
    uint32_t sparse = sass_get(insn, BIT(72));
    /* PTX has the dense 8 by 8 by 32 for nibbles only. */
    bool exists = shape != 2 || sparse || width == 4;

    return fragments(shape < 4 ? 8 : 16, exists ? depths[shape] : 0, width, 32, sparse);
}

static struct fragments single_bits(struct sass_insn insn)
{
    static const uint16_t depths[] = {128, 128, 256, 0};
    uint32_t shape = sass_get(insn, BITS(75, 2));

    return fragments(shape ? 16 : 8, depths[shape], 1, 32, 0);
}

static struct fragments doubles(struct sass_insn insn)
{
    static const uint8_t depths[] = {4, 4, 8, 16};
    uint32_t shape = sass_get(insn, BITS(76, 2));

    return fragments(shape ? 16 : 8, depths[shape], 64, 64, 0);
}

static struct fragments quarters(struct sass_insn insn)
{
    static const uint8_t depths[] = {16, 32, 64, 0};

    return fragments(16, depths[sass_get(insn, BITS(75, 2))], 8, sass_get(insn, BIT(77)) ? 32 : 16,
                     sass_get(insn, BIT(80)));
}

#define FRAGMENT(type, part)                                                                       \
    static uint32_t type##_##part(struct sass_insn insn)                                           \
    {                                                                                              \
        return type(insn).part;                                                                    \
    }
#define FRAGMENTS(type) FRAGMENT(type, a) FRAGMENT(type, b) FRAGMENT(type, sums)

/* clang-format off */
FRAGMENTS(halves)
FRAGMENTS(integers)
FRAGMENTS(single_bits)
FRAGMENTS(doubles)
FRAGMENTS(quarters)

WIDTH(if_sparse_72, BIT(72), 0, 1)
WIDTH(if_sparse_73, BIT(73), 0, 1)
WIDTH(if_sparse_80, BIT(80), 0, 1)
WIDTH(rearranged, BITS(78, 2), 1, 2, 2) /* a transposition, or nibbles widened to bytes */
WIDTH(each_block, BIT(85), 1, 2) /* .2CTA */
WIDTH(scaled_b, BIT(80), 2, 4)
WIDTH(scales_of_a, BIT(80), 1, 2) /* a sparse product has its pattern in a pair with them */
/* clang-format on */

/* A warp group's product is 64 by n, and its sums lie in four warps. */
static uint32_t group_sums(struct sass_insn insn)
{
    uint32_t n = 8 * (sass_get(insn, BITS(53, 5)) + 1);

    return sass_get(insn, BIT(75)) ? n / 2 : n / 4;
}

/* For integers n goes by 8 up to 32, and then by 16. */
static uint32_t group_sums_at(uint32_t step)
{
    uint32_t n = step < 4 ? 8 * (step + 1) : 16 * (step - 1);

    return n <= 256 ? n / 2 : BAD;
}

static uint32_t group_integer_sums(struct sass_insn insn)
{
    return group_sums_at(sass_get(insn, BITS(53, 6)) / 3); /* each n has three values of k */
}

static uint32_t group_bit_sums(struct sass_insn insn)
{
    return group_sums_at(sass_get(insn, BITS(53, 5)));
}

static uint32_t tensor_words(struct sass_insn insn)
{
    /* 16 lanes of 128 bits and of 256; 32 of 32; 16 of 64; and the halves of 16 lanes of 32. */
    static const uint8_t each[] = {2, 4, 1, 1, 1, 1, 0, 0};
    uint32_t layout = sass_get(insn, BITS(81, 2)) | sass_get(insn, BIT(87)) << 2;
    uint32_t words = (uint32_t)each[layout] << sass_get(insn, BITS(83, 3));

    return words > 0 && words <= 128 ? words : BAD;
}

/* A mask of lanes to leave out; or with .WS a mask of columns, or for a scaled product its scales.
 */
static uint32_t tensor_extra(struct sass_insn insn)
{
    if (sass_get(insn, BIT(83)) && sass_get(insn, BIT(85)))
        return BAD;
    if (sass_get(insn, BIT(83)) || sass_get(insn, BIT(63)))
        return 2;
    return sass_get(insn, BIT(85)) ? 8 : 4;
}

/* clang-format off */
#define TENSOR_MEMORY(at) .space = SASS_SPACE_OTHER, .uniform = BITS(at, 8)

static const struct sass_address
    tensor_load = {TENSOR_MEMORY(32), .offset = SASS_MEMORY_OFFSET, .loads = true},
    tensor_store = {TENSOR_MEMORY(64), .offset = SASS_MEMORY_OFFSET, .stores = true},
    tensor_filled = {TENSOR_MEMORY(24), .offset = SASS_MEMORY_OFFSET, .stores = true},
    tensor_sums = {TENSOR_MEMORY(64), .loads = true, .stores = true},
    barrier = {.space = SASS_SPACE_SHARED, .uniform = SASS_SRC_A, .loads = true, .stores = true};

/* With this predicate false, a warp's product is skipped and a group's starts from zero. */
#define ENABLED {.kind = PATTERN_UNIFORM_PREDICATE, .inverted = true, .field = BITS(87, 4), N(1)}
#define NOT_ALWAYS AMONG(87, 4, 0xfffe)
#define PRODUCT(type) D_OF(BY(type##_sums)), A_OF(BY(type##_a)), B_OF(BY(type##_b)), C_OF(BY(type##_sums)), ENABLED
#define SPARSITY(bit) READ(40, BY(if_sparse_##bit))
#define SCALED_PRODUCT {D_OF(N(4)), A_OF(N(4)), READ(32, BY(scaled_b)), READ(64, N(4)), READ(40, BY(scales_of_a)), READ(52, N(1)), \
    {.kind = PATTERN_UNIFORM, .field = BITS(60, 3), .upper = BITS(73, 5), N(1)}, ENABLED}
/* Four uniform registers describe A and B in shared memory, even where A is in registers. */
#define GROUP_PRODUCT(sums) {D_OF(BY(sums)), UREAD(24, N(4)), READ(64, BY(sums)), ENABLED, SPARSITY(73)}
#define GROUP_PRODUCT_OF_REGISTERS(sums) {D_OF(BY(sums)), A_OF(N(4)), UREAD(32, N(4)), READ(64, BY(sums)), ENABLED, SPARSITY(73)}
#define TENSOR_PRODUCT(a, extra) {a, READ(32, N(2)), AT(tensor_sums, N(0)), READ(40, N(2)), READ(48, extra), P_IN}
#define IN_RANGE WHEN(CLEAR(63), IS(72, 4, 0), IS(76, 4, 0)) /* more of the offset; there is no lane 128 */
#define TENSOR_CORES BETWEEN(100, 110)

const struct sass_form sass_matrix_forms[] = {
    /* By one warp */
    {UNKNOWN(0x03c, UP_TO(80)), WHEN(NOT_ALWAYS)},
    {UNKNOWN(0x037, UP_TO(80)), WHEN(NOT_ALWAYS)},
    {UNKNOWN(0x037, SM(75)), WHEN(SET(86))},
    {UNKNOWN(0x03d, UP_TO(80)), WHEN(NOT_ALWAYS)},
    {UNKNOWN(0x03f, UP_TO(80)), WHEN(NOT_ALWAYS)},
    {UNKNOWN(0x03f, UP_TO(89)), WHEN(AMONG(76, 2, 0xe))},
    {FORM("HMMA.884", 0x036, S(1), SM(75), MATRIX), {D2, A2, B2, C2}},
    {FORM("HMMA",     0x03c, S(1), ALL, MATRIX), {PRODUCT(halves), SPARSITY(73)}},
    {FORM("IMMA",     0x037, S(1), ALL, MATRIX), {PRODUCT(integers), SPARSITY(72)}, .late_on = BETWEEN(100, 110)},
    {FORM("BMMA",     0x03d, S(1), UP_TO(90), MATRIX), {PRODUCT(single_bits)}},
    {FORM("DMMA",     0x03f, S(1), FROM(80), MATRIX), {PRODUCT(doubles)}, .late_on = ALL},
    {FORM("QMMA",     0x07a, S(1), SM(89) | SM(120), MATRIX), {PRODUCT(quarters), SPARSITY(80)}},
    {FORM("QMMA.SF",  0x07a, S(2), SM(120), MATRIX), SCALED_PRODUCT},
    {FORM("OMMA.SF",  0x07f, S(2), SM(120), MATRIX), SCALED_PRODUCT},
    {FORM("MOVM",     0x03a, S(1), ALL, QUEUED), {D_OF(BY(rearranged)), A}},

    /* By a group of four warps */
    {UNKNOWN(0x1f0, SM(90)), WHEN(SET(77), CLEAR(75))}, /* TF32 has no sums of half precision */
    {UNKNOWN(0x1f2, SM(90)), WHEN(SET(73))},
    {FORM("HGMMA", 0x1f0, U(4), SM(90), QUEUED), GROUP_PRODUCT(group_sums)},
    {FORM("HGMMA", 0x1f0, U(6), SM(90), QUEUED), GROUP_PRODUCT_OF_REGISTERS(group_sums)},
    {FORM("IGMMA", 0x1f1, U(4), SM(90), QUEUED), GROUP_PRODUCT(group_integer_sums)},
    {FORM("IGMMA", 0x1f1, U(6), SM(90), QUEUED), GROUP_PRODUCT_OF_REGISTERS(group_integer_sums)},
    {FORM("BGMMA", 0x1f2, U(4), SM(90), QUEUED), GROUP_PRODUCT(group_bit_sums)},
    {FORM("BGMMA", 0x1f2, U(6), SM(90), QUEUED), GROUP_PRODUCT_OF_REGISTERS(group_bit_sums)},
    {FORM("QGMMA", 0x1f3, U(4), SM(90), QUEUED), GROUP_PRODUCT(group_sums)},
    {FORM("QGMMA", 0x1f3, U(6), SM(90), QUEUED), GROUP_PRODUCT_OF_REGISTERS(group_sums)},

    /* In tensor memory. The * is a letter for the type of the factors. */
    {UFORM("UTC*MMA",    0x1ea, U(2), TENSOR_CORES, QUEUED), TENSOR_PRODUCT(A2, BY(tensor_extra))},
    {UFORM("UTC*MMA",    0x1ea, U(4), TENSOR_CORES, QUEUED), TENSOR_PRODUCT(A, BY(tensor_extra))},
    {UFORM("UTC*MMA",    0x1ea, U(6), TENSOR_CORES, QUEUED), TENSOR_PRODUCT(A2, N(2))},
    {UFORM("UTC*MMA",    0x1ea, U(7), TENSOR_CORES, QUEUED), TENSOR_PRODUCT(A, N(2))},
    {FORM("LDTM",        0x1ee, U(4), TENSOR_CORES, QUEUED), {D_OF(BY(tensor_words)), AT(tensor_load, N(0))}, IN_RANGE, .warp_wide = true},
    {FORM("LDTM.STAT",   0x1ee, U(2), TENSOR_CORES, QUEUED), {WRITE(24, N(1)), D_OF(BY(tensor_words)), AT(tensor_load, N(0))}, IN_RANGE, .warp_wide = true},
    {FORM("STTM",        0x1ed, U(4), TENSOR_CORES, QUEUED), {AT(tensor_store, N(0)), READ(32, BY(tensor_words))}, IN_RANGE, .warp_wide = true},
    {UFORM("UTCCP",      0x1e7, U(4), TENSOR_CORES, QUEUED), {AT(tensor_filled, N(0)), READ(32, N(2))}, IN_RANGE},
    {UFORM("UTCSHIFT",   0x1e6, U(4), TENSOR_CORES, QUEUED), {AT(tensor_filled, N(0))}, IN_RANGE},
    {UFORM("UTCBAR",     0x1e9, U(1), TENSOR_CORES, QUEUED), {AT(barrier, N(8)), B, C}},
    {UFORM("UTCBAR",     0x1e9, S(4), TENSOR_CORES, QUEUED), NOTHING},
    {UFORM("UTCATOMSWS", 0x1e3, U(1), TENSOR_CORES, QUEUED), {P_OUT, D, B, C}, WHEN(CLEAR(85))},
    {UFORM("UTCATOMSWS", 0x1e3, U(2), TENSOR_CORES, QUEUED), {P_OUT, D, READ(32, N(1))}},
    {UFORM("UTCATOMSWS", 0x1e3, U(4), TENSOR_CORES, QUEUED), {D_OF(BY(each_block)), READ(32, BY(each_block))}},
    LAST_ROW,
};
/* clang-format on */
