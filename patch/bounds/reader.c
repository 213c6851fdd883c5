/*
 * Reads a tensor map on the GPU, and works out the bytes that one copy reaches. It is a straight
 * line between the stub and the judge, and is entered with the map's address for JUDGE_ADDRESS.
 */
#include "abi/tensor_map.h"
#include "patch/bounds/judging.h"

/* Registers of the window. The arguments that they replace wait on the stack. */
enum {
    MAP = JUDGE_ADDRESS,
    FIRST = 2,
    STRIDE = 4, /* a pair */
    COUNT = 6,
    SPARE,
    SKIPPED, /* a pair: from the tensor's start to the first byte */
    SIZE = SKIPPED + 2,
    LAST,
};

enum {
    IS_ACTIVE,
    IS_UNKNOWN, /* the map's type is, or the size has more than 32 bits */
    IS_EMPTY,

    /* So that no product overflows. Both are far more than any tile has. */
    MOST_ROWS = 1 << 16,
    MOST_COLUMNS = 1 << 24,
    RECIPROCAL_SHIFT = 11,
};

#define EMIT(op) emit(judging->out, op)
#define op_or_test(to, x, how, number) op_combined(COMBINE_OR, op_test(to, x, how, number))

static void load_word(const struct judging *judging, uint32_t to, struct map_field field)
{
    EMIT(op_when(IS_ACTIVE, op_load_system(W(to), W(MAP), field.at / 32 * 4)));
}

static void extract(const struct judging *judging, uint32_t to, uint32_t word,
                    struct map_field field)
{
    EMIT(op_shift_right(W(to), W(word), field.at % 32));
    EMIT(op_mask(W(to), W(to), (1U << field.width) - 1));
}

/* to = table[index]. Where the table starts with 0, that index leaves `to` as it is. */
static void look_up(const struct judging *judging, uint32_t to, uint32_t index,
                    const uint32_t *table, size_t count)
{
    if (table[0])
        EMIT(op_set(W(to), table[0]));
    for (uint32_t i = 1; i < count; i++) {
        if (table[i] == table[i - 1])
            continue;
        EMIT(op_test(P_A, W(index), COMPARE_LESS, i));
        EMIT(op_select(W(to), P_A, W(to), table[i]));
    }
}

static void find_element_size(const struct judging *judging, uint32_t to, uint32_t word,
                              const uint32_t sizes[MAP_TYPE_COUNT])
{
    static const uint32_t interleaved[] = MAP_INTERLEAVED_SIZES;

    extract(judging, SPARE, word, MAP_TYPE);
    look_up(judging, to, SPARE, sizes, MAP_TYPE_COUNT);
    EMIT(op_test(IS_UNKNOWN, W(to), COMPARE_EQUAL, 0));
    extract(judging, SPARE, word, MAP_INTERLEAVE);
    look_up(judging, to, SPARE, interleaved, ARRAY_LENGTH(interleaved));
}

/* COUNT = the rows of a box, whose steps are in LAST and whose later sides are in FIRST. */
static void count_rows(const struct judging *judging, struct sass_tile tile)
{
    /* Rounded up, these divide any byte exactly. */
    static const uint32_t reciprocals[] = {2048, 1024, 683, 512, 410, 342, 293, 256};

    EMIT(op_set(W(COUNT), tile.mode == SASS_TILE_FOUR_ROWS ? 4 : 1));
    for (uint32_t i = 1; i < tile.rank; i++) {
        extract(judging, SPARE, LAST, MAP_STEP(i));
        look_up(judging, SIZE, SPARE, reciprocals, ARRAY_LENGTH(reciprocals));
        extract(judging, SPARE, FIRST, MAP_BOX(i));
        EMIT(op_multiply_add(W(SPARE), W(SPARE), W(SIZE), SASS_RZ));
        EMIT(op_shift_right(W(SPARE), W(SPARE), RECIPROCAL_SHIFT));
        EMIT(op_multiply_add(W(COUNT), W(COUNT), W(SPARE), W(COUNT)));
        EMIT(op_or_test(IS_UNKNOWN, W(COUNT), COMPARE_GREATER, MOST_ROWS));
    }
}

static void measure_tile(const struct judging *judging, struct sass_tile tile)
{
    static const uint32_t sizes[] = MAP_TILE_SIZES;
    static const uint32_t alignments[] = MAP_ROW_ALIGNMENTS;
    const uint32_t flags = SKIPPED;
    const uint32_t row = STRIDE;

    load_word(judging, flags, MAP_TYPE);
    load_word(judging, LAST, MAP_BOX(0));
    load_word(judging, FIRST, tile.mode == SASS_TILE_IM2COL ? MAP_PIXELS : MAP_BOX(1));
    find_element_size(judging, row, flags, sizes);
    extract(judging, SPARE, LAST, MAP_BOX(0));
    EMIT(op_multiply_add(W(row), W(row), W(SPARE), W(row)));
    EMIT(op_add_number(W(row), W(row), -1));
    EMIT(op_shift_right(W(row), W(row), MAP_SIZE_SHIFT));

    /* That is the row's last byte, and this the padding's. */
    extract(judging, SPARE, flags, MAP_SWIZZLE);
    look_up(judging, SIZE, SPARE, alignments, ARRAY_LENGTH(alignments));
    EMIT(op_has_bits(P_A, W(flags), 1U << MAP_ODD_SWIZZLE.at % 32));
    EMIT(op_select(W(SIZE), NOT(P_A), W(SIZE), alignments[ARRAY_LENGTH(alignments) - 1]));
    EMIT(op_add_number(W(SIZE), W(SIZE), -1));
    EMIT(op_or(W(row), W(row), W(SIZE)));

    if (tile.mode == SASS_TILE_IM2COL) {
        extract(judging, COUNT, FIRST, MAP_PIXELS);
        EMIT(op_add_number(W(COUNT), W(COUNT), 1));
    } else {
        count_rows(judging, tile);
    }
    EMIT(op_multiply_add(W(SIZE), W(row), W(COUNT), W(COUNT)));
    EMIT(op_select(W(SIZE), NOT(IS_UNKNOWN), W(SIZE), UINT32_MAX));
}

/* FIRST = the first index that lies in the tensor, and COUNT = how many more there are. */
static void clip(const struct judging *judging, struct sass_tile tile, uint32_t dimension)
{
    if (dimension >= tile_box_rank(tile)) {
        load_word(judging, COUNT, MAP_LENGTH(dimension));
        EMIT(op_set(W(FIRST), 0));
        return;
    }
    load_word(judging, LAST, MAP_LENGTH(dimension));
    load_word(judging, COUNT, MAP_BOX(dimension));
    EMIT(SASS_OP(OP_LOAD_LOCAL, .dst = W(FIRST), .a = W(JUDGE_FRAME),
                 .value = 4 * dimension - BOUNDS_DEPTH_OBJECT));
    extract(judging, COUNT, COUNT, MAP_BOX(dimension));
    EMIT(op_add(W(COUNT), W(COUNT), W(FIRST)));
    EMIT(op_test(P_A, W(FIRST), COMPARE_GREATER, INT32_MAX));
    EMIT(op_when(P_A, op_or_test(IS_EMPTY, W(COUNT), COMPARE_GREATER, INT32_MAX)));
    EMIT(op_select(W(FIRST), NOT(P_A), W(FIRST), 0));
    EMIT(op_combined(COMBINE_OR, op_compare(IS_EMPTY, W(FIRST), COMPARE_GREATER, W(LAST))));
    EMIT(op_compare(P_A, W(COUNT), COMPARE_GREATER, W(LAST)));
    EMIT(op_when(P_A, op_move(W(COUNT), W(LAST))));
    EMIT(op_subtract(W(COUNT), W(COUNT), W(FIRST)));
}

static void measure_row(const struct judging *judging, struct sass_tile tile)
{
    static const uint32_t sizes[] = MAP_TENSOR_SIZES;
    const uint32_t fraction = (1 << MAP_SIZE_SHIFT) - 1;

    load_word(judging, STRIDE + 1, MAP_TYPE);
    clip(judging, tile, 0);
    find_element_size(judging, STRIDE, STRIDE + 1, sizes);
    EMIT(op_or_test(IS_UNKNOWN, W(COUNT), COMPARE_GREATER, MOST_COLUMNS));
    EMIT(op_multiply_add(W(SKIPPED), W(FIRST), W(STRIDE), SASS_RZ));
    EMIT(op_multiply_high(W(SKIPPED + 1), W(FIRST), W(STRIDE)));
    EMIT(op_mask(W(SIZE), W(SKIPPED), fraction));
    EMIT(op_add(W(SIZE), W(SIZE), W(STRIDE)));
    EMIT(op_multiply_add(W(SIZE), W(COUNT), W(STRIDE), W(SIZE)));
    EMIT(op_add_number(W(SIZE), W(SIZE), fraction));
    EMIT(op_shift_right(W(SIZE), W(SIZE), MAP_SIZE_SHIFT));
    EMIT(op_funnel_left(W(SKIPPED), W(SKIPPED + 1), W(SKIPPED), 32 - MAP_SIZE_SHIFT));
    EMIT(op_shift_right(W(SKIPPED + 1), W(SKIPPED + 1), MAP_SIZE_SHIFT));
}

/* An address wraps around as the GPU's own does, since some programs count on that. */
static void add_dimension(const struct judging *judging, struct sass_tile tile, uint32_t dimension)
{
    load_word(judging, STRIDE, MAP_STRIDE(dimension));
    load_word(judging, STRIDE + 1, MAP_STRIDE_TOP(dimension));
    clip(judging, tile, dimension);
    extract(judging, STRIDE + 1, STRIDE + 1, MAP_STRIDE_TOP(dimension));
    EMIT(op_funnel_left(W(STRIDE + 1), W(STRIDE + 1), W(STRIDE), MAP_STRIDE_SHIFT));
    EMIT(op_append_number(W(STRIDE), W(STRIDE), MAP_STRIDE_SHIFT, 0));

    EMIT(op_multiply_add(W(SPARE), W(FIRST), W(STRIDE), SASS_RZ));
    EMIT(op_multiply_high(W(LAST), W(FIRST), W(STRIDE)));
    EMIT(op_multiply_add(W(LAST), W(FIRST), W(STRIDE + 1), W(LAST)));
    emit_add_pairs(judging->out, W(SKIPPED), W(SKIPPED), W(SPARE), W(LAST), P_C);

    EMIT(op_multiply_high(W(LAST), W(COUNT), W(STRIDE)));
    EMIT(op_or(W(LAST), W(LAST), W(STRIDE + 1)));
    EMIT(op_test(P_A, W(COUNT), COMPARE_NOT_EQUAL, 0));
    EMIT(op_when(P_A, op_or_test(IS_UNKNOWN, W(LAST), COMPARE_NOT_EQUAL, 0)));
    EMIT(op_multiply_add(W(SPARE), W(COUNT), W(STRIDE), W(SIZE)));
    EMIT(op_combined(COMBINE_OR, op_compare(IS_UNKNOWN, W(SPARE), COMPARE_LESS, W(SIZE))));
    EMIT(op_move(W(SIZE), W(SPARE)));
}

/* The tensor's address goes to the judge as a captured pointer, or else as an empty object. */
static void measure_tensor(const struct judging *judging, struct sass_tile tile)
{
    EMIT(op_copy_predicate(IS_EMPTY, NOT(SASS_PT)));
    measure_row(judging, tile);
    for (uint32_t i = 1; i < tile.rank; i++)
        add_dimension(judging, tile, i);
    load_word(judging, STRIDE, MAP_FIELD(0, 32));
    load_word(judging, STRIDE + 1, MAP_FIELD(32, 32));
    EMIT(op_select(W(COUNT), NOT(IS_UNKNOWN), SASS_RZ, (uint32_t)BOUNDS_EMPTY.end));
    EMIT(op_set(W(COUNT + 1), 0));
    EMIT(op_store_below(W(JUDGE_FRAME), BOUNDS_DEPTH_OBJECT, W(STRIDE)));
    EMIT(op_store_below(W(JUDGE_FRAME), BOUNDS_DEPTH_OBJECT - 8, W(COUNT)));
    emit_add_pairs(judging->out, W(JUDGE_ADDRESS), W(SKIPPED), W(STRIDE), W(STRIDE + 1), P_C);
}

static void emit_reader(const struct judging *judging, const struct map_reader *reader)
{
    for (uint32_t i = JUDGE_RETURN; i < BOUNDS_WINDOW_REGISTERS; i += 2)
        EMIT(op_store_below(
            W(JUDGE_FRAME),
            (i < JUDGE_START ? BOUNDS_DEPTH_ARGUMENTS : BOUNDS_DEPTH_WINDOW) - 4 * i, W(i)));
    EMIT(op_test(IS_ACTIVE, W(JUDGE_KIND), COMPARE_NOT_EQUAL, 0));
    if (reader->of_tensor)
        measure_tensor(judging, reader->tile);
    else
        measure_tile(judging, reader->tile);
    for (uint32_t i = JUDGE_RETURN; i < JUDGE_ARGUMENT_COUNT; i += 2)
        EMIT(op_load_below(W(i), W(JUDGE_FRAME), BOUNDS_DEPTH_ARGUMENTS - 4 * i));
    if (reader->of_tensor)
        EMIT(op_select(W(JUDGE_KIND), NOT(IS_EMPTY), W(JUDGE_KIND), 0));
    else
        EMIT(op_move(W(JUDGE_ADDRESS), W(JUDGE_SIZE)));
    EMIT(op_move(W(JUDGE_SIZE), W(SIZE)));
    for (uint32_t i = JUDGE_START; i < BOUNDS_WINDOW_REGISTERS; i += 2)
        EMIT(op_load_below(W(i), W(JUDGE_FRAME), BOUNDS_DEPTH_WINDOW - 4 * i));
}

/* The first stub that needs a reader is followed by it. */
void emit_map_reader(struct assembler *out, const struct access_check *check)
{
    bool of_tensor = check->access.space == SASS_SPACE_OTHER;
    struct map_reader *reader =
        &check->judge->readers[of_tensor][check->tile.mode][check->tile.rank - 1];

    if (reader->has_label) {
        emit_branch(out, SASS_PT, reader->label);
        return;
    }
    *reader = (struct map_reader){
        .label = new_label(out), .has_label = true, .of_tensor = of_tensor, .tile = check->tile};
    emit_label(out, reader->label);
    emit_reader(&(struct judging){out, check->judge}, reader);
    emit_branch(out, SASS_PT, judge_label(out, check->judge));
}
