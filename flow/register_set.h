/* Arithmetic on sets of registers. */
#ifndef WARPGUARD_FLOW_REGISTER_SET_H
#define WARPGUARD_FLOW_REGISTER_SET_H

#include "sass/instruction.h"

#include <string.h>

static inline struct sass_set every_register(void)
{
    struct sass_set set;

    memset(&set, 0xff, sizeof(set));
    return set;
}

/* Returns whether `set` grew. */
static inline bool registers_add(struct sass_set *set, const struct sass_set *added)
{
    uint64_t grown = 0;

    for (size_t i = 0; i < ARRAY_LENGTH(set->words); i++) {
        grown |= added->words[i] & ~set->words[i];
        set->words[i] |= added->words[i];
    }
    return grown != 0;
}

static inline void registers_remove(struct sass_set *set, const struct sass_set *removed)
{
    for (size_t i = 0; i < ARRAY_LENGTH(set->words); i++)
        set->words[i] &= ~removed->words[i];
}

static inline void registers_drop(struct sass_set *set, uint32_t number)
{
    set->words[number / 64] &= ~(UINT64_C(1) << number % 64);
}

static inline struct sass_set registers_common(const struct sass_set *left,
                                               const struct sass_set *right)
{
    struct sass_set common;

    for (size_t i = 0; i < ARRAY_LENGTH(common.words); i++)
        common.words[i] = left->words[i] & right->words[i];
    return common;
}

static inline bool registers_meet(const struct sass_set *left, const struct sass_set *right)
{
    uint64_t common = 0;

    for (size_t i = 0; i < ARRAY_LENGTH(left->words); i++)
        common |= left->words[i] & right->words[i];
    return common != 0;
}

/* The lowest member from `number` on, or SASS_NO_REGISTER. */
static inline uint32_t registers_next(const struct sass_set *set, uint32_t number)
{
    for (; number < SASS_NUMBER_COUNT; number = (number | 63) + 1) {
        uint64_t rest = set->words[number / 64] >> number % 64;

        if (rest)
            return number + (uint32_t)__builtin_ctzll(rest);
    }
    return SASS_NO_REGISTER;
}

#define EACH_REGISTER(number, set)                                                                 \
    for (uint32_t number = registers_next(set, 0); (number) != SASS_NO_REGISTER;                   \
         (number) = registers_next(set, (number) + 1))

/* General and uniform registers modulo 64. Sets whose folds do not meet share none. */
static inline uint64_t registers_folded(const struct sass_set *set)
{
    uint64_t folded = set->words[SASS_P0 / 64] & ((UINT64_C(1) << SASS_P0 % 64) - 1);

    for (size_t i = 0; i < SASS_P0 / 64; i++)
        folded |= set->words[i];
    return folded;
}

/* P0 to P6, as a mask. */
static inline uint8_t registers_predicates(const struct sass_set *set)
{
    return set->words[SASS_P0 / 64] >> SASS_P0 % 64 & SASS_ALL_PREDICATES;
}

#endif
