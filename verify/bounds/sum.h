/*
 * A number modulo 2^64 as a constant plus multiples of words, so that two ways to add up an address
 * can be compared. A number modulo 2^32 is the high half of such a one.
 */
#ifndef WARPGUARD_VERIFY_BOUNDS_SUM_H
#define WARPGUARD_VERIFY_BOUNDS_SUM_H

#include "verify/machine/terms.h"

enum {
    SUM_MOST_PARTS = 12,
};

struct sum {
    uint64_t constant;
    uint32_t count;
    uint32_t steps;
    bool lost; /* it was too long, and equals nothing */
    struct sum_part {
        term word;
        uint64_t factor; /* never 0 */
    } parts[SUM_MOST_PARTS];
};

static inline struct sum sum_of_nothing(void)
{
    struct sum sum;

    sum.constant = sum.count = sum.steps = 0;
    sum.lost = false;
    return sum;
}

/* Each adds `factor` times its value: modulo 2^32, as a 64-bit pair, or as a TERM_PAIR. */
void sum_add_word(const struct terms *terms, struct sum *sum, term word, int64_t factor);
void sum_add_halves(const struct terms *terms, struct sum *sum, term low, term high,
                    int64_t factor);
void sum_add_pair(const struct terms *terms, struct sum *sum, term pair, int64_t factor);

static inline bool sum_is_constant(const struct sum *sum)
{
    return !sum->lost && sum->count == 0;
}

/* Whether `left` - `right` is the same in every run, and then that. */
MUST_CHECK bool sum_words_apart(const struct terms *terms, term left, term right,
                                int32_t *distance);
MUST_CHECK bool sum_pairs_apart(const struct terms *terms, term left, term right,
                                int64_t *distance);

#endif
