/* Copies that a whole warp asks for, and the barriers in shared memory that count their bytes. */
#include "sass/table/patterns.h"

/* clang-format off */
WIDTH(dimensions, BITS(79, 3), 1, 2, 3, 4, 5)
WIDTH(if_hinted, BIT(76), 0, 2)
WIDTH(target_group, BIT(85), 2) /* .COUNTED has not been seen */
/* clang-format on */

/* A group holds a shared address, a load's barrier, and coordinates: five for four rows at once. */
static uint32_t group(struct sass_insn insn, uint32_t addresses, unsigned four_rows)
{
    uint32_t coordinates = sass_get(insn, four_rows) ? 5 : dimensions(insn);

    /* These two bits are modes of sm_107 that move the operands. */
    if (coordinates == BAD || sass_get(insn, BIT(77)) || sass_get(insn, BIT(86)))
        return BAD;
    return addresses + coordinates;
}

static uint32_t load_group(struct sass_insn insn)
{
    return sass_get(insn, BIT(87)) ? BAD : group(insn, 2, BIT(84)); /* not .MULTICAST32 */
}

static uint32_t store_group(struct sass_insn insn)
{
    bool counted_or_wide = sass_get(insn, BIT(85)) || sass_get(insn, BITS(82, 2)) == 3;

    return counted_or_wide ? BAD : group(insn, 1, BIT(83));
}

static uint32_t prefetch_group(struct sass_insn insn)
{
    return group(insn, 0, BIT(84));
}

/* clang-format off */
#define BARRIER .space = SASS_SPACE_SHARED, .loads = true, .stores = true
#define SHARED(at) .space = SASS_SPACE_SHARED, .uniform = BITS(at, 8)
#define GLOBAL(at) .space = SASS_SPACE_GLOBAL, .uniform = BITS(at, 8), .wide_uniform = true
#define TENSOR_MAP .space = SASS_SPACE_OTHER, .uniform = SASS_SRC_A, .wide_uniform = true, .map = SASS_SRC_A
#define RUN .size = SASS_SRC_C, .size_shift = 4, .size_mask = 0xffff /* the rest names blocks to copy to */
#define TELLS .tells_barrier = true

static const struct sass_address
    barrier = {BARRIER, .base = SASS_SRC_A, .uniform = SASS_SRC_C, .offset = SASS_MEMORY_OFFSET},
    barrier_tested = {.space = SASS_SPACE_SHARED, .loads = true, .base = SASS_SRC_A, .uniform = SASS_SRC_C, .offset = SASS_MEMORY_OFFSET},
    uniform_barrier = {BARRIER, .uniform = SASS_SRC_A, .offset = SASS_MEMORY_OFFSET},
    tile_in = {SHARED(32), .stores = true, .map = SASS_SRC_A, TELLS},
    tile_out = {SHARED(32), .loads = true, .map = SASS_SRC_A},
    tensor_in = {TENSOR_MAP, .loads = true},
    tensor_out = {TENSOR_MAP, .stores = true},
    tensor_updated = {TENSOR_MAP, .loads = true, .stores = true},
    tensor_cached = {TENSOR_MAP},
    shared_source = {SHARED(24), .loads = true, RUN},
    global_source = {GLOBAL(24), .loads = true, RUN},
    global_cached = {GLOBAL(24)},
    shared_target = {SHARED(32), .stores = true, RUN, TELLS},
    global_target = {GLOBAL(32), .stores = true, RUN},
    shared_updated = {SHARED(32), .loads = true, .stores = true, RUN, TELLS},
    global_updated = {GLOBAL(32), .loads = true, .stores = true, RUN},
    shared_filled = {SHARED(24), .offset = SASS_MEMORY_OFFSET, .stores = true, .size = SASS_SRC_C, .size_shift = 3, .size_mask = UINT32_MAX},
    answer = {SHARED(24), .stores = true, TELLS};

#define BULK(place) AT(place, N(0))
#define HINT READ(40, BY(if_hinted))
#define EXTRA READ(64, N(1))
#define TILE(place, group) BULK(place), READ(32, BY(group))
#define COPY(to, from) {TILE(to, target_group), BULK(from), EXTRA, HINT}
#define TO_SHARED SET(73)
#define TO_GLOBAL CLEAR(73)
#define FROM_SHARED SET(74)
#define FROM_GLOBAL CLEAR(74)

const struct sass_form sass_bulk_forms[] = {
    /* Barriers */
    {FORM("SYNCS",    0x1a7, U(4), FROM(90), QUEUED), {D2, AT(barrier, N(8)), READ(32, N(1))}},
    {FORM("SYNCS",    0x1a7, U(2), FROM(90), QUEUED), {P_OUT, AT(barrier_tested, N(8)), READ(32, N(1))}},
    {FORM("SYNCS",    0x1b1, S(4), FROM(90), QUEUED), NOTHING},
    {FORM("SYNCS",    0x1b1, U(4), FROM(90), QUEUED), {AT(barrier, N(8))}},
    {FORM("SYNCS",    0x1b1, U(2), FROM(90), QUEUED), {D2, AT(barrier, N(8))}},
    {UFORM("SYNCS",   0x1b2, U(2), FROM(90) & ~SM(107), QUEUED), {D2, AT(uniform_barrier, N(8)), READ(32, N(2))}},
    {UFORM("USYNCS",  0x1b2, U(2), SM(107), QUEUED), {D2, AT(uniform_barrier, N(8)), READ(32, N(2))}},
    {UFORM("USYNCS",  0x1bf, U(4), SM(107), QUEUED), {D2, AT(uniform_barrier, N(8)), A2}},
    {UFORM("USYNCS",  0x1bf, U(2), SM(107), QUEUED), {P_OUT, AT(uniform_barrier, N(8)), A2}},
    {UFORM("USYNCS",  0x1bf, U(1), SM(107), QUEUED), {AT(uniform_barrier, N(8)), A2, EXTRA}},
    {UFORM("USYNCS",  0x1b2, U(6), SM(107), QUEUED), {AT(uniform_barrier, N(8))}},
    {FORM("ARRIVES",  0x1b0, U(4), FROM(80), QUEUED), {AT(barrier, N(8))}},

    /* Tiles of tensors. Four rows at once came with sm_100, and not for reductions. */
    {UNKNOWN(0x1b4, SM(90)), WHEN(SET(84))},
    {UNKNOWN(0x1b5, SM(90)), WHEN(SET(83))},
    {UNKNOWN(0x1b6, ALL), WHEN(SET(83))},
    {UNKNOWN(0x1b8, SM(90)), WHEN(SET(84))},
    {UFORM("UTMALDG",      0x1b4, U(1), FROM(90), QUEUED), {TILE(tile_in, load_group), BULK(tensor_in), EXTRA, HINT}},
    {UFORM("UTMALDG",      0x1b4, U(2), FROM(90), QUEUED), {TILE(tile_in, load_group), BULK(tensor_in), HINT}},
    {UFORM("UTMASTG",      0x1b5, U(1), FROM(90), QUEUED), {TILE(tile_out, store_group), BULK(tensor_out), HINT}},
    {UFORM("UTMAREDG",     0x1b6, U(1), FROM(90), QUEUED), {TILE(tile_out, store_group), BULK(tensor_updated), HINT}},
    {UFORM("UTMAPF",       0x1b8, U(1), FROM(90) & ~SM(107), QUEUED), {READ(32, BY(prefetch_group)), BULK(tensor_cached), EXTRA, HINT}},
    {UFORM("UTMAPF",       0x1b8, U(2), FROM(90) & ~SM(107), QUEUED), {READ(32, BY(prefetch_group)), BULK(tensor_cached), HINT}},
    {UFORM("UTMAL2CCTL",   0x1b8, U(1), SM(107), QUEUED), {READ(32, BY(prefetch_group)), BULK(tensor_cached), EXTRA, HINT}},
    {UFORM("UTMAL2CCTL",   0x1b8, U(2), SM(107), QUEUED), {READ(32, BY(prefetch_group)), BULK(tensor_cached), HINT}},
    {UFORM("UTMACCTL",     0x1b9, U(4), FROM(90), QUEUED), {BULK(tensor_cached)}},
    {UFORM("UTMACCTL",     0x1b9, S(4), FROM(90), QUEUED), NOTHING},
    {UFORM("UTMACMDFLUSH", 0x1b7, S(4), FROM(90), QUEUED), NOTHING},

    /* Runs of bytes. The register after a shared target holds its barrier. */
    {UNKNOWN(0x1ba, ALL), WHEN(SET(87))}, /* .MULTICAST32 */
    {UFORM("UBLKCP",     0x1ba, U(1), FROM(90), QUEUED), COPY(shared_target, global_source), WHEN(TO_SHARED, FROM_GLOBAL)},
    {UFORM("UBLKCP",     0x1ba, U(1), FROM(90), QUEUED), COPY(shared_target, shared_source), WHEN(TO_SHARED, FROM_SHARED)},
    {UFORM("UBLKCP",     0x1ba, U(1), FROM(90), QUEUED), COPY(global_target, shared_source), WHEN(TO_GLOBAL, FROM_SHARED)},
    {UFORM("UBLKRED",    0x1bb, U(1), FROM(90), QUEUED), COPY(shared_updated, shared_source), WHEN(TO_SHARED, FROM_SHARED)},
    {UFORM("UBLKRED",    0x1bb, U(1), FROM(90), QUEUED), COPY(global_updated, shared_source), WHEN(TO_GLOBAL, FROM_SHARED)},
    {UFORM("UBLKPF",     0x1bc, U(1), FROM(90) & ~SM(107), QUEUED), {BULK(global_cached), EXTRA, HINT}},
    {UFORM("UBLKL2CCTL", 0x1bc, U(1), SM(107), QUEUED), {BULK(global_cached), EXTRA, HINT}},
    {UFORM("UMEMSETS",   0x1cb, U(1), FROM(100), QUEUED), {BULK(shared_filled), EXTRA}},
    {UFORM("UGETNEXTWORKID", 0x1ca, U(1), FROM(100), QUEUED), {AT(answer, N(16)), A2}},
    LAST_ROW,
};
/* clang-format on */
