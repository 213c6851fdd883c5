#include "sass/op.h"

#include <string.h>

enum {
    SHIFT_COUNT = SASS_FIELD(32, 5),
    APPEND_SHIFT = SASS_FIELD(75, 5),
    UNIFORM_REGISTER = SASS_FIELD(32, 6),
    SPECIAL_REGISTER = SASS_FIELD(72, 8),
    POSITIVE_BANK_OFFSET = SASS_FIELD(38, 15),
    COMBINATION = SASS_FIELD(74, 1),
    COMPARISON = SASS_FIELD(76, 3),
    SYSTEM_SCOPE = SASS_FIELD(77, 4),

    LONGEST_STALL_WITHOUT_YIELD = 11,
    SCOREBOARD_COUNT = 6,
    FENCE_STALL = 6,
};

#define D [ROLE_DST] = SASS_DST
#define A [ROLE_A] = SASS_SRC_A
#define B [ROLE_B] = SASS_SRC_B
#define C [ROLE_C] = SASS_SRC_C
#define VALUE(field) [ROLE_VALUE] = (field)
#define SHIFT [ROLE_SHIFT] = APPEND_SHIFT
#define PREDICATES                                                                                 \
    [ROLE_PREDICATE_DST] = SASS_PREDICATE_DST, [ROLE_PREDICATE_SRC] = SASS_PREDICATE_SRC
#define TEST PREDICATES, [ROLE_COMPARISON] = COMPARISON, [ROLE_COMBINATION] = COMBINATION

/* Each op's fixed bits, and the field of each of its roles. The same on every architecture. */
/* clang-format off */
static const struct op_form {
    struct sass_insn fixed;
    uint16_t fields[ROLE_COUNT];
} forms[OP_KIND_COUNT] = {
    [OP_NOP]                = {{0x918, 0}, {0}},
    [OP_MOVE]               = {{0x202, 0x00000f00}, {D, B}},
    [OP_MOVE_IMMEDIATE]     = {{0x802, 0x00000f00}, {D, VALUE(SASS_IMMEDIATE)}},
    [OP_MOVE_UNIFORM]       = {{0xc02, 0x08000f00}, {D, VALUE(UNIFORM_REGISTER)}},
    [OP_ADD]                = {{0x210, 0x07ffe0ff}, {D, A, B}},
    [OP_XOR]                = {{0x212, 0x078e3cff}, {D, A, B}},
    [OP_OR]                 = {{0x212, 0x078efcff}, {D, A, B}},
    [OP_AND_IMMEDIATE]      = {{0x812, 0x078ec0ff}, {D, A, VALUE(SASS_IMMEDIATE)}},
    [OP_MULTIPLY_ADD]       = {{0x224, 0x078e0200}, {D, A, B, C}},
    [OP_APPEND]             = {{0x211, 0x078e00ff}, {D, A, B, SHIFT}},
    [OP_APPEND_IMMEDIATE]   = {{0x811, 0x078e00ff}, {D, A, VALUE(SASS_IMMEDIATE), SHIFT}},
    [OP_SHIFT_RIGHT]        = {{0xff000819, 0x00011600}, {D, C, VALUE(SHIFT_COUNT)}},
    [OP_FUNNEL_LEFT]        = {{0x819, 0x00010e00}, {D, A, C, VALUE(SHIFT_COUNT)}},
    [OP_COMPARE]            = {{0x20c, 0x00700070}, {A, B, TEST}},
    [OP_COMPARE_IMMEDIATE]  = {{0x80c, 0x00700070}, {A, VALUE(SASS_IMMEDIATE), TEST}},
    [OP_COMPARE_UNIFORM]    = {{0xc0c, 0x08700070}, {A, VALUE(UNIFORM_REGISTER), TEST}},
    [OP_DIFFERS]            = {{0xff0812, 0x0000be00}, {A, C, VALUE(SASS_IMMEDIATE), PREDICATES}},
    [OP_OVERLAPS]           = {{0xff0812, 0x0000ea00}, {A, C, VALUE(SASS_IMMEDIATE), PREDICATES}},
    [OP_SAVE_PREDICATES]    = {{0x7fff000803, 0}, {D}},
    [OP_RESTORE_PREDICATES] = {{0x7f00000804, 0}, {A}},
    [OP_READ_SPECIAL]       = {{0x919, 0}, {D, VALUE(SPECIAL_REGISTER)}},
    [OP_LOAD_BANK]          = {{0xff000b82, 0x00000800}, {D, VALUE(POSITIVE_BANK_OFFSET)}},
    [OP_LOAD_LOCAL]         = {{0x983, 0x00100800}, {D, A, VALUE(SASS_MEMORY_OFFSET)}},
    [OP_STORE_LOCAL]        = {{0x387, 0x00100800}, {A, B, VALUE(SASS_MEMORY_OFFSET)}},
    [OP_LOAD_SYSTEM]        = {{0x381, 0x001e0900}, {D, A, VALUE(SASS_MEMORY_OFFSET)}},
    [OP_STORE_SYSTEM]       = {{0x386, 0x00100d00}, {A, B}},
    [OP_FENCE]              = {{0x992, 0x00003000}, {0}},
    [OP_ERROR_BARRIER]      = {{0x9ab, 0}, {0}},
    [OP_BRANCH]             = {{0x947, 0x03800000}, {0}},
    [OP_CALL]               = {{0x944, 0x03c00000}, {0}},
    [OP_BRANCH_INDEXED]     = {{0x950, 0x03c00000}, {A}}, /* RET.REL.NODEC: BRX needs a record */
    [OP_JUMP_ABSOLUTE]      = {{0x94a, 0x03800000}, {0}},
    [OP_CALL_ABSOLUTE]      = {{0x943, 0x03c00000}, {0}},
    [OP_TRAP]               = {{0x40000095c, 0x00300000}, {0}},
};

static const size_t members[ROLE_COUNT] = {
    offsetof(struct sass_op, dst), offsetof(struct sass_op, a), offsetof(struct sass_op, b),
    offsetof(struct sass_op, c), offsetof(struct sass_op, value), offsetof(struct sass_op, shift),
    offsetof(struct sass_op, predicate_dst), offsetof(struct sass_op, predicate_src),
    offsetof(struct sass_op, comparison), offsetof(struct sass_op, combination),
};
/* clang-format on */

struct sass_insn sass_op_encode(const struct sass_arch *arch, const struct sass_op *op,
                                uint32_t offset)
{
    const struct op_form *form = &forms[op->kind];
    struct sass_insn insn = form->fixed;

    sass_set(&insn, SASS_CONDITION, op->condition);
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        uint32_t value;

        memcpy(&value, (const char *)op + members[role], sizeof(value));
        sass_set(&insn, form->fields[role], value);
    }
    if (op->kind == OP_LOAD_SYSTEM || op->kind == OP_STORE_SYSTEM)
        sass_set(&insn, SYSTEM_SCOPE, arch->system_scope);
    if (sass_op_branches(op) && !sass_op_is_absolute(op))
        sass_transfer_aim(arch, &insn, offset, op->value);
    return insn;
}

static void read_roles(struct sass_insn insn, struct sass_op *op)
{
    const struct op_form *form = &forms[op->kind];

    for (size_t role = 0; role < ROLE_COUNT; role++) {
        uint32_t value = sass_get(insn, form->fields[role]);

        if (form->fields[role] == SASS_MEMORY_OFFSET)
            value = (uint32_t)sass_sign_extend(value, 24);
        memcpy((char *)op + members[role], &value, sizeof(value));
    }
}

static bool scoreboard_is_right(struct sass_insn insn, enum sass_field field, bool needed)
{
    return needed ? sass_get(insn, field) < SCOREBOARD_COUNT
                  : sass_get(insn, field) == SASS_NO_SCOREBOARD;
}

static bool schedule_is_valid(struct sass_insn insn, const struct sass_op *op)
{
    uint32_t stall = sass_get(insn, SASS_STALL);
    bool late = sass_op_is_asynchronous(op);

    return stall >= sass_op_least_stall(op) &&
           (stall <= LONGEST_STALL_WITHOUT_YIELD || !sass_get(insn, SASS_NO_YIELD)) &&
           scoreboard_is_right(insn, SASS_WRITE_SCOREBOARD, late && sass_op_has(op, ROLE_DST)) &&
           scoreboard_is_right(insn, SASS_READ_SCOREBOARD, late && sass_op_has(op, ROLE_A));
}

bool sass_op_decode(const struct sass_arch *arch, struct sass_insn insn, uint32_t offset,
                    struct sass_op *op)
{
    struct sass_insn unscheduled = insn;

    sass_set(&unscheduled, SASS_SCHEDULE, 0);
    for (unsigned kind = 0; kind < OP_KIND_COUNT; kind++) {
        if (sass_get(forms[kind].fixed, SASS_OPCODE) != sass_get(insn, SASS_OPCODE))
            continue;
        *op = (struct sass_op){.kind = kind, .condition = sass_get(insn, SASS_CONDITION)};
        read_roles(insn, op);
        if (sass_op_branches(op) && !sass_op_is_absolute(op))
            op->value = (uint32_t)sass_transfer_decode(arch, insn, offset).base;
        if (sass_equal(sass_op_encode(arch, op, offset), unscheduled))
            return schedule_is_valid(insn, op);
    }
    return false;
}

bool sass_op_has(const struct sass_op *op, enum sass_role role)
{
    return forms[op->kind].fields[role] != 0;
}

size_t sass_op_reads(const struct sass_op *op, uint32_t registers[SASS_OP_MAX_READS])
{
    size_t count = 0;

    if (sass_op_has(op, ROLE_A))
        registers[count++] = op->a;
    if (sass_op_has(op, ROLE_B))
        registers[count++] = op->b;
    if (sass_op_has(op, ROLE_C))
        registers[count++] = op->c;
    if (op->kind == OP_LOAD_SYSTEM || op->kind == OP_STORE_SYSTEM || op->kind == OP_BRANCH_INDEXED)
        registers[count++] = op->a + 1;
    for (uint32_t i = 1; op->kind == OP_STORE_SYSTEM && i < 4; i++)
        registers[count++] = op->b + i;
    return count;
}

bool sass_op_is_asynchronous(const struct sass_op *op)
{
    return op->kind >= OP_READ_SPECIAL && op->kind <= OP_STORE_SYSTEM;
}

uint32_t sass_op_least_stall(const struct sass_op *op)
{
    if (sass_op_branches(op) || op->kind == OP_TRAP)
        return SASS_BRANCH_STALL;
    if (op->kind == OP_FENCE || op->kind == OP_ERROR_BARRIER)
        return FENCE_STALL;
    return sass_op_is_asynchronous(op) ? SASS_SCOREBOARD_LATENCY : 1;
}

bool sass_op_writes_predicate(const struct sass_op *op, uint32_t predicate)
{
    return op->kind == OP_RESTORE_PREDICATES ||
           (sass_op_has(op, ROLE_PREDICATE_DST) && op->predicate_dst == predicate);
}

enum sass_op_kind sass_op_direct_form(const struct sass_transfer *transfer)
{
    if (transfer->flow == SASS_FLOW_CALL || transfer->flow == SASS_FLOW_INDIRECT_CALL)
        return transfer->absolute ? OP_CALL_ABSOLUTE : OP_CALL;
    return transfer->absolute ? OP_JUMP_ABSOLUTE : OP_BRANCH;
}
