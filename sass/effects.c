#include "sass/effects.h"

#include "sass/operations.h"

enum {
    OPERAND_FORM = SASS_FIELD(9, 3),
    MOVE_WIDE = SASS_FIELD(80, 1),
    ADD_WIDE = SASS_FIELD(73, 1),
    CLOCK_WIDE = SASS_FIELD(80, 1),
    CONVERTED_SIZE = SASS_FIELD(75, 2),
    MATRIX_COUNT = SASS_FIELD(72, 2),

    FORM_REGISTER = 1,
    FORM_WIDE_IMMEDIATE = 2,
    FORM_IMMEDIATE = 4,
    FORM_UNIFORM = 6,
    SIZE_64_BITS = 3,
    ACCESS_64_BITS = 5,
};

static uint32_t wide_integer_width(enum sass_writes writes, struct sass_insn insn)
{
    uint32_t form = sass_get(insn, OPERAND_FORM);

    switch (writes) {
    case WRITES_MOVE:
        return form == FORM_WIDE_IMMEDIATE || sass_get(insn, MOVE_WIDE) ? 2 : 1;
    case WRITES_SELECT:
        return form == FORM_REGISTER || form == FORM_IMMEDIATE || form == FORM_UNIFORM ? 1 : 2;
    case WRITES_ADD:
        return 1 + sass_get(insn, ADD_WIDE);
    default:
        return 2;
    }
}

static uint32_t written_width(const struct sass_arch *arch, enum sass_writes writes,
                              struct sass_insn insn)
{
    uint32_t access = sass_get(insn, SASS_ACCESS_SIZE);

    switch (writes) {
    case WRITES_0:
        return 0;
    case WRITES_1:
        return 1;
    case WRITES_2:
        return 2;
    case WRITES_4:
        return 4;
    case WRITES_8:
        return 8;
    case WRITES_MOVE:
    case WRITES_SELECT:
    case WRITES_ADD:
    case WRITES_WIDE_OR_1:
        return arch->wide_integers ? wide_integer_width(writes, insn) : 1;
    case WRITES_CLOCK:
        return 1 + sass_get(insn, CLOCK_WIDE);
    case WRITES_CONVERTED:
        return sass_get(insn, CONVERTED_SIZE) == SIZE_64_BITS ? 2 : 1;
    case WRITES_LOADED:
        return access < ACCESS_64_BITS ? 1 : access == ACCESS_64_BITS ? 2 : 4;
    case WRITES_MATRICES:
        return 1U << sass_get(insn, MATRIX_COUNT);
    case WRITES_MATRIX_SM75:
        return arch->split_targets ? 1 : 2;
    default:
        return SASS_RZ;
    }
}

struct sass_registers sass_registers_written(const struct sass_arch *arch, struct sass_insn insn)
{
    enum sass_writes writes = sass_operations[sass_get(insn, SASS_OPERATION)].writes;

    if (writes == WRITES_UNKNOWN || writes == WRITES_ANY)
        return (struct sass_registers){0, SASS_RZ};

    uint32_t first = sass_get(insn, SASS_DST);
    uint32_t count = written_width(arch, writes, insn);

    return (struct sass_registers){first, count < SASS_RZ - first ? count : SASS_RZ - first};
}

static unsigned predicate_at(struct sass_insn insn, unsigned field)
{
    return 1U << (sass_get(insn, field) & SASS_PT);
}

uint8_t sass_predicates_read(struct sass_insn insn)
{
    const struct sass_operation *operation = &sass_operations[sass_get(insn, SASS_OPERATION)];
    /* Where an operation has no SASS_PREDICATE_SRC the field is zero, which costs only P0. */
    unsigned mask = predicate_at(insn, SASS_CONDITION) | predicate_at(insn, SASS_PREDICATE_SRC);

    if (operation->writes == WRITES_UNKNOWN)
        return SASS_ALL_PREDICATES;
    if (operation->predicates & READS_64) /* this one is stored inverted */
        mask |= 1U << (SASS_PT - sass_get(insn, SASS_FIELD(64, 3)));
    if (operation->predicates & READS_68)
        mask |= predicate_at(insn, SASS_FIELD(68, 3));
    if (operation->predicates & READS_77)
        mask |= predicate_at(insn, SASS_FIELD(77, 3));
    if (operation->predicates & READS_MASK)
        mask |= sass_get(insn, OPERAND_FORM) == FORM_IMMEDIATE ? sass_get(insn, SASS_IMMEDIATE)
                                                               : SASS_ALL_PREDICATES;
    return mask & SASS_ALL_PREDICATES;
}

uint8_t sass_predicates_killed(struct sass_insn insn)
{
    unsigned effects = sass_operations[sass_get(insn, SASS_OPERATION)].predicates;
    unsigned mask = 0;

    if (sass_get(insn, SASS_CONDITION) != SASS_PT)
        return 0;
    if (effects & KILLS_FIRST)
        mask |= predicate_at(insn, SASS_PREDICATE_DST);
    if (effects & KILLS_SECOND)
        mask |= predicate_at(insn, SASS_PREDICATE_DST_2);
    if ((effects & KILLS_MASK) && sass_get(insn, OPERAND_FORM) == FORM_IMMEDIATE)
        mask |= sass_get(insn, SASS_IMMEDIATE);
    return mask & SASS_ALL_PREDICATES;
}
