/* Straight lines of ops that end alike share their end: the later one branches into the earlier. */
#ifndef WARPGUARD_PATCH_BOUNDS_COLD_TAILS_H
#define WARPGUARD_PATCH_BOUNDS_COLD_TAILS_H

#include "rewrite/assembler.h"

enum {
    TAIL_TABLE_SIZE = 1 << 11,
    LINE_MOST_OPS = 64,
};

/* Only its last op branches, and a direct one names a label. */
struct op_line {
    size_t count;
    struct sass_op ops[LINE_MOST_OPS];
};

static inline void line_add(struct op_line *line, struct sass_op op)
{
    line->ops[line->count++] = op;
}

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

void emit_line(struct assembler *out, struct tails *tails, const struct op_line *line);
/* The offset of code that does all of the line. What is missing of it is put here. */
uint32_t place_line(struct assembler *out, struct tails *tails, const struct op_line *line);

#endif
