/* Instructions that pass a value on unchanged, in the many ways that the compiler writes them. */
#ifndef WARPGUARD_SASS_MOVES_H
#define WARPGUARD_SASS_MOVES_H

#include "sass/meaning.h"

enum sass_source_kind {
    SASS_SOURCE_REGISTER,  /* `reg` */
    SASS_SOURCE_IMMEDIATE, /* `value`, unless a relocation replaces it */
    SASS_SOURCE_BANK,      /* `bank`, at `reg` + `value` */
    SASS_SOURCE_STACK,     /* at the stack pointer + `value` */
    SASS_SOURCE_CODE,      /* low half of the address of the section's offset `value` */
};

struct sass_source {
    enum sass_source_kind kind;
    uint32_t reg;
    uint32_t bank;
    int64_t value;
};

/*
 * Where `reg` gets its value from, given that the instruction at `offset` writes it. Returns the
 * number of alternatives: 2 for a select, and 0 if the value is computed.
 */
size_t sass_sources(const struct sass_arch *arch, struct sass_insn insn, uint32_t offset,
                    uint32_t reg, struct sass_source sources[2]);

/* Whether it stores a whole register in the word at the stack pointer + `slot`, and which. */
bool sass_stores_slot(struct sass_insn insn, int64_t slot, uint32_t *reg);

/* Whether it adds a constant to the stack pointer, and which. */
bool sass_adjusts_stack(struct sass_insn insn, int64_t *amount);

/* Whether it loads the stack pointer that a kernel starts with. */
bool sass_starts_stack(const struct sass_arch *arch, struct sass_insn insn);

#endif
