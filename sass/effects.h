/*
 * What any instruction does to registers and predicates. Each answer errs on the safe side, and an
 * unknown instruction reads every predicate and writes every register.
 */
#ifndef WARPGUARD_SASS_EFFECTS_H
#define WARPGUARD_SASS_EFFECTS_H

#include "sass/instruction.h"

struct sass_registers {
    uint32_t first;
    uint32_t count;
};

/* The registers that it may write. */
struct sass_registers sass_registers_written(const struct sass_arch *arch, struct sass_insn insn);

static inline bool sass_registers_contain(struct sass_registers registers, uint32_t reg)
{
    return reg - registers.first < registers.count;
}

/* Whether its destination field names `reg`, so that the write is certain but for a condition. */
static inline bool sass_writes_exactly(const struct sass_arch *arch, struct sass_insn insn,
                                       uint32_t reg)
{
    struct sass_registers written = sass_registers_written(arch, insn);

    return written.first == reg && written.count > 0 && written.count < SASS_RZ;
}

/* Masks of the predicates that it may read, and of those that it is sure to overwrite. */
uint8_t sass_predicates_read(struct sass_insn insn);
uint8_t sass_predicates_killed(struct sass_insn insn);

#endif
