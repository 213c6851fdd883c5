/* Sets of words, and what arithmetic makes of them. Each result has every word that can arise. */
#ifndef WARPGUARD_FLOW_ORIGINS_RANGES_RANGE_H
#define WARPGUARD_FLOW_ORIGINS_RANGES_RANGE_H

#include <stdbool.h>
#include <stdint.h>

/* The word is congruent to some number from `low` to `high`, modulo 2^32. */
struct range {
    int64_t low;
    int64_t high;
    uint32_t bits; /* that may be set in the word */
    bool ranked;   /* all that is true only of its low three bytes, and modulo 2^24 */
};

#define RANGE_ANY ((struct range){0, UINT32_MAX, UINT32_MAX, false})
#define RANGE_EMPTY ((struct range){1, 0, 0, false})

static inline bool range_is_empty(struct range range)
{
    return range.low > range.high;
}

static inline bool range_is_number(struct range range)
{
    return range.low == range.high && !range.ranked;
}

static inline bool range_equals(struct range left, struct range right)
{
    return left.low == right.low && left.high == right.high && left.bits == right.bits &&
           left.ranked == right.ranked;
}

struct range range_number(uint32_t number);
struct range range_between(int64_t low, int64_t high);
struct range range_of_bits(uint32_t bits);

struct range range_either(struct range left, struct range right);
struct range range_both(struct range left, struct range right);

/* The rest take no empty range. */

/* The same words, as the signed or unsigned numbers that they are. */
struct range range_as(struct range range, bool is_signed);
/* Those that stand to some word of `other` in one of the `orders` of sass/logic.h. */
struct range range_where(struct range range, uint32_t orders, struct range other, bool is_signed);

struct range range_add(struct range left, struct range right);
struct range range_scale(struct range range, uint32_t factor);
struct range range_multiply(struct range left, struct range right);
struct range range_multiply_high(struct range left, struct range right, bool is_signed);
struct range range_shift_left(struct range range, struct range count);
struct range range_shift_right(struct range range, struct range count, bool is_signed);
struct range range_extreme(struct range left, struct range right, bool greater, bool is_signed);
/* The function with this truth table, bit by bit. */
struct range range_combine(const struct range inputs[3], uint32_t table);
/* With any other top byte. */
struct range range_ranked(struct range range);

#endif
