/* What a row's patterns stand for in one instruction. */
#ifndef WARPGUARD_SASS_OPERAND_H
#define WARPGUARD_SASS_OPERAND_H

#include "sass/table/form.h"

enum sass_value_kind {
    VALUE_ABSENT,
    VALUE_UNKNOWN,
    VALUE_REGISTERS, /* `count` from `number`, in any file */
    VALUE_FIXED,     /* RZ, URZ, PT or UPT; `number` is the first of its file */
    VALUE_NUMBER,
    VALUE_BANK,  /* `count` words at SASS_BANK and SASS_BANK_OFFSET */
    VALUE_OTHER, /* an address of `count` bytes, or a mask of predicates */
};

struct sass_value {
    enum sass_value_kind kind;
    uint32_t number;
    uint32_t count;
    uint32_t field; /* that holds it */
};

static inline struct sass_value sass_register_value(const struct sass_arch *arch,
                                                    struct sass_insn insn, bool uniform,
                                                    uint32_t field, uint32_t count)
{
    enum {
        OLD_URZ = 63,
        UNIFORM_COUNT = 80,
    };
    uint32_t number = sass_get(insn, field);
    uint32_t first = uniform ? SASS_UR0 : SASS_R0;
    uint32_t zero = SASS_RZ;
    uint32_t limit = uniform ? UNIFORM_COUNT : SASS_RZ;

    if (uniform && arch->family < SASS_SM100) {
        zero = limit = OLD_URZ;
        number &= OLD_URZ;
    }
    if (number == zero)
        return (struct sass_value){VALUE_FIXED, first, count, field};
    return (struct sass_value){number + count <= limit ? VALUE_REGISTERS : VALUE_UNKNOWN,
                               first + number, count, field};
}

static inline struct sass_value sass_split_value(const struct sass_arch *arch,
                                                 struct sass_insn insn,
                                                 const struct sass_pattern *pattern, uint32_t count)
{
    struct sass_insn joined = {
        .low = sass_get(insn, pattern->upper) << (pattern->field & 63) |
               sass_get(insn, pattern->field),
    };
    struct sass_value value = sass_register_value(arch, joined, true, SASS_FIELD(0, 8), count);

    value.field = pattern->field;
    return value;
}

static inline struct sass_value sass_predicate_value(struct sass_insn insn, bool uniform,
                                                     uint32_t field, bool inverted)
{
    uint32_t number = (sass_get(insn, field) ^ (inverted ? SASS_PT : 0)) & SASS_PT;
    uint32_t first = uniform ? SASS_UP0 : SASS_P0;

    if (number == SASS_PT)
        return (struct sass_value){VALUE_FIXED, first, 1, field};
    return (struct sass_value){VALUE_REGISTERS, first + number, 1, field};
}

static inline struct sass_value sass_condition_value(const struct sass_form *form,
                                                     struct sass_insn insn)
{
    return sass_predicate_value(insn, form->uniform || form->warp_wide, SASS_CONDITION, false);
}

static inline struct sass_value sass_slot_value(const struct sass_arch *arch, struct sass_insn insn,
                                                bool uniform, uint32_t count)
{
    switch (sass_get(insn, SASS_SHAPE)) {
    case SHAPE_REGISTERS:
        return sass_register_value(arch, insn, uniform, SASS_SRC_B, count);
    case SHAPE_IMMEDIATE_B:
    case SHAPE_IMMEDIATE_C:
        return (struct sass_value){VALUE_NUMBER, 0, count, SASS_IMMEDIATE};
    case SHAPE_BANK_B:
    case SHAPE_BANK_C: /* from sm_100, only loads reach the banks */
        return (struct sass_value){arch->family < SASS_SM100 ? VALUE_BANK : VALUE_UNKNOWN, 0, count,
                                   SASS_BANK_OFFSET};
    default:
        return sass_register_value(arch, insn, true, SASS_SRC_B, count);
    }
}

static inline bool sass_slot_holds_c(struct sass_insn insn)
{
    uint32_t shape = sass_get(insn, SASS_SHAPE);

    return shape == SHAPE_IMMEDIATE_C || shape == SHAPE_BANK_C || shape == SHAPE_UNIFORM_C;
}

/* Always inline, since this is most of the time that decoding takes. */
__attribute__((always_inline)) static inline struct sass_value
sass_value_of(const struct sass_arch *arch, const struct sass_form *form,
              const struct sass_pattern *pattern, struct sass_insn insn)
{
    uint32_t count = pattern->width ? pattern->width(insn) : pattern->count;

    if (count == SASS_BAD_WIDTH)
        return (struct sass_value){.kind = VALUE_UNKNOWN};
    if (count == 0 && pattern->kind != PATTERN_ADDRESS)
        return (struct sass_value){.kind = VALUE_ABSENT};
    switch (pattern->kind) {
    case PATTERN_REGISTER:
        return sass_register_value(arch, insn, form->uniform, pattern->field, count);
    case PATTERN_UNIFORM:
        if (pattern->upper)
            return sass_split_value(arch, insn, pattern, count);
        return sass_register_value(arch, insn, true, pattern->field, count);
    case PATTERN_PREDICATE:
        return sass_predicate_value(insn, form->uniform, pattern->field, pattern->inverted);
    case PATTERN_UNIFORM_PREDICATE:
        return sass_predicate_value(insn, true, pattern->field, pattern->inverted);
    case PATTERN_B:
    case PATTERN_C:
        if (sass_slot_holds_c(insn) != (pattern->kind == PATTERN_C))
            return sass_register_value(arch, insn, form->uniform, SASS_SRC_C, count);
        return sass_slot_value(arch, insn, form->uniform, count);
    case PATTERN_SLOT:
        return sass_slot_value(arch, insn, form->uniform, count);
    case PATTERN_NUMBER:
        return (struct sass_value){VALUE_NUMBER, 0, count, pattern->field};
    default:
        return (struct sass_value){.kind = VALUE_OTHER, .count = count};
    }
}

/* SASS_BANK_OFFSET is signed, but the compiler reaches the upper half of a bank without an index.
 */
static inline int64_t sass_bank_offset(struct sass_insn insn)
{
    return sass_get(insn, SASS_BANK_OFFSET) & ~UINT32_C(3);
}

#endif
