/* How an instruction makes a predicate, and on what a branch depends. */
#ifndef WARPGUARD_SASS_LOGIC_H
#define WARPGUARD_SASS_LOGIC_H

#include "sass/meaning.h"

enum {
    SASS_LOGIC_INPUTS = 3,
    SASS_ITS_COMPARISON = SASS_NO_REGISTER + 1,

    /* A comparison is true for a set of these. */
    SASS_LESS = 1 << 0,
    SASS_EQUAL = 1 << 1,
    SASS_GREATER = 1 << 2,
    SASS_UNEQUAL = SASS_LESS | SASS_GREATER,
    SASS_ANY_ORDER = SASS_UNEQUAL | SASS_EQUAL,
};

/* A truth table. It does not depend on an input that is SASS_NO_REGISTER. */
struct sass_logic {
    uint8_t table;
    uint32_t inputs[SASS_LOGIC_INPUTS]; /* predicates, or SASS_ITS_COMPARISON */

    struct sass_term operands[2][2]; /* each one's low word, and its high word if `words` is 2 */
    uint32_t words;
    uint32_t orders;
    bool is_signed;
    bool of_common_bits; /* the bits that both operands have are compared with 0 */
};

/* The rows of a truth table in which an input is true. */
static inline uint8_t sass_rows_with(size_t input)
{
    return input == 0 ? 0xf0 : input == 1 ? 0xcc : 0xaa;
}

/* What `predicate` holds afterwards, given that it is written. False if that is not known. */
bool sass_logic_of(const struct sass_arch *arch, const struct sass_instruction *instruction,
                   uint32_t predicate, struct sass_logic *logic);

/* Whether a direct branch or an exit is taken. False for all else, or unless predicates decide. */
bool sass_logic_of_branch(const struct sass_instruction *instruction, struct sass_logic *logic);

/*
 * The predicate that holds just if the instruction's result has any of `bits`, or with `is_negated`
 * just if it has none. SASS_NO_REGISTER if there is no such one.
 */
uint32_t sass_saved_predicate(const struct sass_arch *arch,
                              const struct sass_instruction *instruction, uint32_t bits,
                              bool *is_negated);

#endif
