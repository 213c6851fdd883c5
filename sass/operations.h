/* The table behind sass/effects.h, indexed by SASS_OPERATION. */
#ifndef WARPGUARD_SASS_OPERATIONS_H
#define WARPGUARD_SASS_OPERATIONS_H

#include <stdint.h>

/* How many registers, from the destination field on, an operation writes. */
enum sass_writes {
    WRITES_UNKNOWN, /* not in the table */
    WRITES_ANY,     /* it has a second destination */
    WRITES_0,
    WRITES_1,
    WRITES_2,
    WRITES_4,
    WRITES_8,
    WRITES_REST, /* up to the last register */
    /* For these, fields of the instruction or the architecture decide. */
    WRITES_MOVE,
    WRITES_SELECT,
    WRITES_ADD,
    WRITES_WIDE_OR_1,
    WRITES_CLOCK,
    WRITES_CONVERTED,
    WRITES_LOADED,
    WRITES_MATRICES,
    WRITES_MATRIX_SM75,
};

/* What it does to predicates, beside reading its condition and SASS_PREDICATE_SRC. */
enum {
    READS_64 = 1 << 0, /* one more source, named by the bit where its field starts */
    READS_68 = 1 << 1,
    READS_77 = 1 << 2,
    READS_MASK = 1 << 3,
    KILLS_FIRST = 1 << 4, /* it overwrites its destination predicate */
    KILLS_SECOND = 1 << 5,
    KILLS_BOTH = KILLS_FIRST | KILLS_SECOND,
    KILLS_MASK = 1 << 6,
};

enum {
    SASS_OPERATION_COUNT = 512,
};

struct sass_operation {
    uint8_t writes;
    uint8_t predicates;
};

extern const struct sass_operation sass_operations[SASS_OPERATION_COUNT];

#endif
