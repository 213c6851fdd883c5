#include "flow/origins/ranges/range.h"

#include "sass/logic.h"

enum {
    RANK_SHIFT = 24,
    LAST_BIT = 31,
    TABLE_ROWS = 8,
};

#define WORD_COUNT (INT64_C(1) << 32)

static int64_t least(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t most(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

static uint32_t bits_up_to(uint64_t number)
{
    return number >> 31 ? UINT32_MAX : number ? UINT32_MAX >> __builtin_clz((uint32_t)number) : 0;
}

/* The bits from the lowest that is set. */
static uint32_t bits_from(uint32_t bits)
{
    return bits | -bits;
}

/* Lets the interval and the bits narrow each other. */
static struct range tighten(struct range range)
{
    if (range.low < INT32_MIN || range.high > UINT32_MAX) {
        range.low = 0;
        range.high = UINT32_MAX;
    }
    if (range.low >= 0)
        range.bits &= bits_up_to((uint64_t)range.high);
    if (range.ranked)
        range.bits |= UINT32_MAX << RANK_SHIFT;
    else if (range.low >= 0)
        range.high = least(range.high, range.bits);

    int64_t unit = range.bits ? range.bits & -range.bits : WORD_COUNT;

    range.low = -(-range.low & -unit);
    range.high &= -unit;
    return range_is_empty(range) ? RANGE_EMPTY : range;
}

struct range range_number(uint32_t number)
{
    return (struct range){(int32_t)number, (int32_t)number, number, false};
}

struct range range_between(int64_t low, int64_t high)
{
    return tighten((struct range){low, high, UINT32_MAX, false});
}

struct range range_of_bits(uint32_t bits)
{
    return (struct range){0, bits, bits, false};
}

struct range range_ranked(struct range range)
{
    range.ranked = true;
    return tighten(range);
}

struct range range_either(struct range left, struct range right)
{
    if (range_is_empty(left) || range_is_empty(right))
        return range_is_empty(left) ? right : left;
    return tighten((struct range){least(left.low, right.low), most(left.high, right.high),
                                  left.bits | right.bits, left.ranked || right.ranked});
}

/* The part of `frame` that stands for words of `range`. Neither is ranked. */
static struct range part_of(struct range frame, struct range range)
{
    struct range part = {INT64_MAX, INT64_MIN, frame.bits & range.bits, false};

    for (int64_t turn = -WORD_COUNT; turn <= WORD_COUNT; turn += WORD_COUNT) {
        int64_t low = most(frame.low, range.low + turn);
        int64_t high = least(frame.high, range.high + turn);

        if (low <= high) {
            part.low = least(part.low, low);
            part.high = most(part.high, high);
        }
    }
    return range_is_empty(part) ? RANGE_EMPTY : tighten(part);
}

static struct range narrower(struct range left, struct range right)
{
    return left.high - left.low <= right.high - right.low ? left : right;
}

struct range range_both(struct range left, struct range right)
{
    if (range_is_empty(left) || range_is_empty(right))
        return RANGE_EMPTY;
    if (left.ranked || right.ranked)
        return narrower(left, right);
    return narrower(part_of(left, right), part_of(right, left));
}

struct range range_as(struct range range, bool is_signed)
{
    return part_of(is_signed ? (struct range){INT32_MIN, INT32_MAX, UINT32_MAX, false} : RANGE_ANY,
                   range.ranked ? range_of_bits(range.bits) : range);
}

struct range range_where(struct range range, uint32_t orders, struct range other, bool is_signed)
{
    bool is_strict = !(orders & SASS_EQUAL);

    range = range_as(range, is_signed);
    other = range_as(other, is_signed);
    if (!(orders & SASS_GREATER))
        range.high = least(range.high, other.high - is_strict);
    if (!(orders & SASS_LESS))
        range.low = most(range.low, other.low + is_strict);
    if (is_strict && range_is_number(other)) {
        range.low += range.low == other.low;
        range.high -= range.high == other.low;
    }
    return range_is_empty(range) ? RANGE_EMPTY : tighten(range);
}

struct range range_add(struct range left, struct range right)
{
    uint32_t bits = left.bits | right.bits;

    if (range_is_number(left) && range_is_number(right))
        return range_number((uint32_t)(left.low + right.low));
    return tighten((struct range){left.low + right.low, left.high + right.high,
                                  left.bits & right.bits ? bits_from(bits) : bits,
                                  left.ranked || right.ranked});
}

struct range range_scale(struct range range, uint32_t factor)
{
    if (factor == 1)
        return range;
    if (factor == 0 || range_is_number(range))
        return range_number((uint32_t)range.low * factor);
    if (factor % (1U << RANK_SHIFT) == 0)
        return range_ranked(range_number(0));

    int64_t first = range.low * (int32_t)factor;
    int64_t last = range.high * (int32_t)factor;
    uint32_t bits = range.bits << __builtin_ctz(factor);

    return tighten((struct range){least(first, last), most(first, last),
                                  factor & (factor - 1) ? bits_from(bits) : bits, range.ranked});
}

struct range range_multiply(struct range left, struct range right)
{
    if (range_is_number(left))
        return range_scale(right, (uint32_t)left.low);
    if (range_is_number(right))
        return range_scale(left, (uint32_t)right.low);
    left = range_as(left, false);
    right = range_as(right, false);
    if (left.high > INT32_MAX || right.high > INT32_MAX)
        return RANGE_ANY;
    return range_between(left.low * right.low, left.high * right.high);
}

struct range range_multiply_high(struct range left, struct range right, bool is_signed)
{
    left = range_as(left, is_signed);
    right = range_as(right, is_signed);
    if (left.low < 0 || right.low < 0)
        return RANGE_ANY;
    return range_between((int64_t)((uint64_t)left.low * (uint64_t)right.low >> 32),
                         (int64_t)((uint64_t)left.high * (uint64_t)right.high >> 32));
}

/* Instructions differ in what they do with a count beyond a word's bits. */
struct range range_shift_left(struct range range, struct range count)
{
    count = range_as(count, false);
    if (count.high > LAST_BIT)
        return RANGE_ANY;
    return range_multiply(range, range_between(INT64_C(1) << count.low, INT64_C(1) << count.high));
}

struct range range_shift_right(struct range range, struct range count, bool is_signed)
{
    count = range_as(count, false);
    range = range_as(range, is_signed);
    if (count.high > LAST_BIT)
        return range_between(least(range.low, 0), most(range.high, 0));
    return tighten((struct range){
        least(range.low >> count.low, range.low >> count.high),
        most(range.high >> count.low, range.high >> count.high),
        range.low >= 0 && range_is_number(count) ? range.bits >> count.low : UINT32_MAX, false});
}

struct range range_extreme(struct range left, struct range right, bool greater, bool is_signed)
{
    int64_t (*choose)(int64_t, int64_t) = greater ? most : least;

    left = range_as(left, is_signed);
    right = range_as(right, is_signed);
    return tighten((struct range){choose(left.low, right.low), choose(left.high, right.high),
                                  left.bits | right.bits, false});
}

/* A row of the truth table can set a bit only where each input can have that row's value. */
struct range range_combine(const struct range inputs[3], uint32_t table)
{
    uint32_t bits = 0;
    bool ranked = false;
    bool is_exact = true;

    for (uint32_t row = 0; row < TABLE_ROWS; row++) {
        uint32_t possible = table >> row & 1 ? UINT32_MAX : 0;

        for (uint32_t i = 0; i < 3; i++) {
            struct range input = inputs[i];
            uint32_t set = range_is_number(input) ? (uint32_t)input.low : input.bits;

            ranked |= input.ranked && input.low >= 0 && input.high >> RANK_SHIFT == 0;
            is_exact &= range_is_number(input);
            if (row >> (2 - i) & 1)
                possible &= set;
            else if (range_is_number(input))
                possible &= ~set;
        }
        bits |= possible;
    }
    if (is_exact)
        return range_number(bits);
    ranked &= bits >> RANK_SHIFT != 0;
    return tighten((struct range){0, ranked ? bits % (1U << RANK_SHIFT) : bits, bits, ranked});
}
