/* Straight lines of ops that end alike share their end: the later one branches into the earlier. */
#ifndef WARPGUARD_PATCH_BOUNDS_TAILS_H
#define WARPGUARD_PATCH_BOUNDS_TAILS_H

#include "rewrite/assembler.h"

enum {
    TAIL_TABLE_SIZE = 1 << 11,
};

/* An op that was emitted, with all that follows it. */
struct tail {
    struct sass_insn op;
    uint32_t rest; /* the offset of the next op's tail */
    uint32_t at;   /* 0 in a free entry */
};

/* Of one section. All zeros is an empty one. */
struct tails {
    uint32_t count;
    struct tail table[TAIL_TABLE_SIZE];
};

#endif
