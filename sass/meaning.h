/* How an instruction makes a register's value, in the few terms that analyses need. */
#ifndef WARPGUARD_SASS_MEANING_H
#define WARPGUARD_SASS_MEANING_H

#include "sass/instruction.h"

enum sass_term_kind {
    SASS_TERM_REGISTER,  /* `reg`, general or uniform */
    SASS_TERM_IMMEDIATE, /* `value`, unless a relocation replaces it. RZ and URZ are 0 */
    SASS_TERM_BANK,      /* the word of `bank` at `value`, plus `reg` unless SASS_NO_REGISTER */
    SASS_TERM_LOADED,    /* the word at `value` bytes into the instruction's first access */
    SASS_TERM_CODE_LOW,  /* half of the address of the section's offset `value` */
    SASS_TERM_CODE_HIGH,
    SASS_TERM_SPECIAL, /* special register `value` */
};

struct sass_term {
    enum sass_term_kind kind;
    uint32_t reg;
    uint32_t bank;
    int64_t value;
    uint32_t factor; /* modulo 2^32, so a negated term has UINT32_MAX */
};

enum sass_making {
    SASS_COMPUTED, /* in some other way */
    SASS_CHOICE,   /* one of two terms: a select */
    SASS_SUM,      /* of terms times their factors. A move is one term with a factor of 1 */

    /* Only sass_fuller_meaning_of gives these. */
    SASS_LOGIC,   /* the function of three terms, bit by bit, whose truth table is `detail` */
    SASS_SHIFTED, /* the first term, `detail` bits to the right, plus any second */
    SASS_SHIFTED_WITH_SIGN,
    SASS_PRODUCT,   /* of two terms, plus a third times its factor */
    SASS_LOW_BYTES, /* three bytes of its term, below some other byte */
    SASS_SHUFFLED,  /* its term, as some lane of the warp has it */
};

struct sass_meaning {
    enum sass_making making;
    struct sass_term terms[3];
    size_t term_count; /* of a sum, without zero ones; a plain zero is one immediate */
    bool has_rest;     /* the sum also has a carry, a product, or bits shifted in from a low word */
    uint32_t detail;
};

/* What the general or uniform register `reg` holds afterwards, given that it is written. */
struct sass_meaning sass_meaning_of(const struct sass_arch *arch,
                                    const struct sass_instruction *instruction, uint32_t reg);
/* The same with more ways of making. Stored patches were planned without those. */
struct sass_meaning sass_fuller_meaning_of(const struct sass_arch *arch,
                                           const struct sass_instruction *instruction,
                                           uint32_t reg);

/* A word of the instruction's operands, which are counted without predicates and results. */
struct sass_term sass_source_of(const struct sass_arch *arch,
                                const struct sass_instruction *instruction, size_t index,
                                uint32_t word);

/* If it extends the sign of its first operand's low byte or half, a mask of those bits. Or 0. */
uint32_t sass_extended_bits(const struct sass_arch *arch,
                            const struct sass_instruction *instruction);

enum {
    SASS_CARRY_WITHIN = SASS_NO_REGISTER + 1,
};

/*
 * For two additions that negate nothing: the predicate through which `high` takes the first carry
 * of `low` and no other, or SASS_CARRY_WITHIN if `high` takes none. Otherwise SASS_NO_REGISTER.
 */
uint32_t sass_carry_between(const struct sass_instruction *low,
                            const struct sass_instruction *high);

/*
 * For a plain store of whole words: the register that lands `at` bytes into its access, which is
 * SASS_RZ for zero. SASS_NO_REGISTER for any other store.
 */
uint32_t sass_stored_register(const struct sass_instruction *instruction, uint32_t at);

/*
 * Whether it may put its SASS_IMMEDIATE, unchanged, in a register or a uniform register. Stored
 * patches were planned with just this list, so it must not grow.
 */
bool sass_may_move_immediate(struct sass_insn insn);

#endif
