/* Operations that no pointer goes through, but that keep an index within bounds. */
#ifndef WARPGUARD_SASS_INTEGER_H
#define WARPGUARD_SASS_INTEGER_H

#include "sass/meaning.h"

enum sass_integer_operation {
    SASS_SOME_BITS, /* it has no terms */
    /* Of the first term by the second. Beyond 31, only a shift to the right is known: it shrinks.
     */
    SASS_SHIFT_RIGHT,
    SASS_SHIFT_LEFT,
    SASS_HIGH_PRODUCT,
    SASS_LESSER,
    SASS_LARGER,
};

struct sass_integer {
    enum sass_integer_operation operation;
    bool is_signed;
    uint32_t bits;             /* that the result may have */
    struct sass_term terms[2]; /* SASS_TERM_SPECIAL stands for any word */
};

/* What the general or uniform register `reg` holds afterwards, given that it is written. */
bool sass_integer_of(const struct sass_arch *arch, const struct sass_instruction *instruction,
                     uint32_t reg, struct sass_integer *integer);

#endif
