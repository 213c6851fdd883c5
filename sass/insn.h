/* One 128-bit instruction, and the fields that every instruction has. */
#ifndef WARPGUARD_SASS_INSN_H
#define WARPGUARD_SASS_INSN_H

#include "common/bytes.h"

enum {
    SASS_INSN_BYTES = 16,
    SASS_CODE_ALIGNMENT = 128,

    SASS_SP = 1,   /* the stack pointer, R1 */
    SASS_RZ = 255, /* reads as zero and discards writes */
    SASS_PT = 7,   /* the predicate that is always true */
    SASS_NOT = 8,  /* added to a predicate's number to negate it */
    SASS_ALL_PREDICATES = 0x7f,

    /* A kernel declares two registers more than its code may name. */
    SASS_HIDDEN_REGISTERS = 2,
    SASS_MAX_REGISTERS = 255,

    SASS_NO_SCOREBOARD = 7,
    SASS_ALL_SCOREBOARDS = 0x3f,
    SASS_MAX_STALL = 15,
};

struct sass_insn {
    uint64_t low;
    uint64_t high;
};

/* A field is its first bit and its width. A field of no width reads as 0. */
#define SASS_FIELD(first, width) ((first) << 8 | (width))

enum sass_field {
    SASS_OPCODE = SASS_FIELD(0, 12),
    SASS_OPERATION = SASS_FIELD(0, 9), /* the opcode without the shape of its operands */
    SASS_SHAPE = SASS_FIELD(9, 3),
    SASS_CONDITION = SASS_FIELD(12, 4),
    SASS_DST = SASS_FIELD(16, 8),
    SASS_SRC_A = SASS_FIELD(24, 8),
    SASS_SRC_B = SASS_FIELD(32, 8),
    SASS_IMMEDIATE = SASS_FIELD(32, 32),
    SASS_BANK_OFFSET = SASS_FIELD(38, 16),
    SASS_BANK = SASS_FIELD(54, 5),
    SASS_MEMORY_OFFSET = SASS_FIELD(40, 24),
    SASS_SRC_C = SASS_FIELD(64, 8),
    SASS_ACCESS_SIZE = SASS_FIELD(73, 3),
    SASS_PREDICATE_DST = SASS_FIELD(81, 3),
    SASS_PREDICATE_DST_2 = SASS_FIELD(84, 3),
    SASS_PREDICATE_SRC = SASS_FIELD(87, 4),
    SASS_UNIFORM = SASS_FIELD(91, 1),

    SASS_SCHEDULE = SASS_FIELD(105, 17), /* the five fields below */
    SASS_STALL = SASS_FIELD(105, 4),
    SASS_NO_YIELD = SASS_FIELD(109, 1),
    SASS_WRITE_SCOREBOARD = SASS_FIELD(110, 3),
    SASS_READ_SCOREBOARD = SASS_FIELD(113, 3),
    SASS_WAIT_MASK = SASS_FIELD(116, 6),
};

/* `field` is an enum sass_field, or a SASS_FIELD that only some instructions have. */
static inline uint32_t sass_get(struct sass_insn insn, unsigned field)
{
    unsigned first = field >> 8;
    uint64_t mask = (UINT64_C(1) << (field & 63)) - 1;

    return (uint32_t)((first < 64 ? insn.low : insn.high) >> (first & 63) & mask);
}

/* The same for a field of up to 64 bits, which may cross from `low` into `high`. */
static inline uint64_t sass_get_wide(struct sass_insn insn, unsigned field)
{
    unsigned first = field >> 8;
    unsigned width = field & 0xff;
    uint64_t value =
        first < 64 ? insn.low >> first | insn.high << 1 << (63 - first) : insn.high >> (first & 63);

    return width < 64 ? value & ((UINT64_C(1) << width) - 1) : value;
}

static inline void sass_set(struct sass_insn *insn, unsigned field, uint64_t value)
{
    unsigned first = field >> 8;
    uint64_t mask = (UINT64_C(1) << (field & 63)) - 1;
    uint64_t *half = first < 64 ? &insn->low : &insn->high;

    *half = (*half & ~(mask << (first & 63))) | (value & mask) << (first & 63);
}

static inline void sass_set_wide(struct sass_insn *insn, unsigned field, uint64_t value)
{
    unsigned first = field >> 8;
    unsigned width = field & 0xff;
    unsigned low_width = first < 64 && first + width > 64 ? 64 - first : width;

    sass_set(insn, SASS_FIELD(first, low_width), value);
    if (low_width < width)
        sass_set(insn, SASS_FIELD(64, width - low_width), value >> low_width);
}

static inline int64_t sass_sign_extend(uint64_t value, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);

    return (int64_t)((value ^ sign) - sign);
}

static inline struct sass_insn sass_load(const uint8_t *at)
{
    return (struct sass_insn){load_u64(at), load_u64(at + 8)};
}

static inline void sass_store(uint8_t *at, struct sass_insn insn)
{
    store_u64(at, insn.low);
    store_u64(at + 8, insn.high);
}

static inline bool sass_is_nop(struct sass_insn insn)
{
    enum {
        OPCODE_NOP = 0x918
    };

    return sass_get(insn, SASS_OPCODE) == OPCODE_NOP;
}

static inline bool sass_equal(struct sass_insn left, struct sass_insn right)
{
    return left.low == right.low && left.high == right.high;
}

#endif
