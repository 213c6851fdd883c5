#include "sass/transfer.h"

enum {
    TARGET_LOW = SASS_FIELD(16, 8), /* only where targets are split */
    TARGET_MIDDLE = SASS_FIELD(34, 30),
    TARGET_HIGH = SASS_FIELD(64, 18),
    BRANCH_MODE = SASS_FIELD(32, 2),
    RETURN_ABSOLUTE = SASS_FIELD(85, 1),
    KEEPS_DEPTH = SASS_FIELD(86, 1), /* of the hardware's count of calls: .NOINC and .NODEC */
    SYNC_COLLECTIVE = SASS_FIELD(86, 1),

    OPCODE_BRA = 0x947,
    OPCODE_RET = 0x950,
    OPERATION_BRA = 0x147,
    OPERATION_WARPSYNC = 0x148,
    WITH_UNIFORM = 0x1000, /* in the table: bit 91 is set */
};

/* clang-format off */
static const struct transfer_form {
    uint16_t opcode;
    enum sass_flow flow;
    enum sass_operand operand;
    bool absolute;
} forms[] = {
    {0x947,                SASS_FLOW_JUMP,            SASS_OPERAND_NONE,     false}, /* BRA */
    {0x947 | WITH_UNIFORM, SASS_FLOW_JUMP,            SASS_OPERAND_NONE,     false}, /* BRA.DIV UR */
    {0x547 | WITH_UNIFORM, SASS_FLOW_JUMP,            SASS_OPERAND_NONE,     false}, /* BRA.U UP */
    {0x94d,                SASS_FLOW_EXIT,            SASS_OPERAND_NONE,     true},  /* EXIT */
    {0x944,                SASS_FLOW_CALL,            SASS_OPERAND_NONE,     false}, /* CALL.REL */
    {0x943,                SASS_FLOW_CALL,            SASS_OPERAND_NONE,     true},  /* CALL.ABS */
    {0x950,                SASS_FLOW_RETURN,          SASS_OPERAND_REGISTER, false}, /* RET */
    {0x950 | WITH_UNIFORM, SASS_FLOW_RETURN,          SASS_OPERAND_UNIFORM,  false},
    {0x344,                SASS_FLOW_INDIRECT_CALL,   SASS_OPERAND_REGISTER, false},
    {0x944 | WITH_UNIFORM, SASS_FLOW_INDIRECT_CALL,   SASS_OPERAND_UNIFORM,  false},
    {0x343,                SASS_FLOW_INDIRECT_CALL,   SASS_OPERAND_REGISTER, true},
    {0x943 | WITH_UNIFORM, SASS_FLOW_INDIRECT_CALL,   SASS_OPERAND_UNIFORM,  true},
    {0xb43,                SASS_FLOW_INDIRECT_CALL,   SASS_OPERAND_BANK,     true},
    {0x949,                SASS_FLOW_INDIRECT_BRANCH, SASS_OPERAND_REGISTER, false}, /* BRX */
    {0x958 | WITH_UNIFORM, SASS_FLOW_INDIRECT_BRANCH, SASS_OPERAND_UNIFORM,  false}, /* BRXU */
    {0x94c,                SASS_FLOW_INDIRECT_BRANCH, SASS_OPERAND_REGISTER, true},  /* JMX */
    {0x959 | WITH_UNIFORM, SASS_FLOW_INDIRECT_BRANCH, SASS_OPERAND_UNIFORM,  true},  /* JMXU */
    {0xb4a,                SASS_FLOW_INDIRECT_BRANCH, SASS_OPERAND_BANK,     true},  /* JMP c[] */
    {0x95c,                SASS_FLOW_TRAP,            SASS_OPERAND_NONE,     true},  /* BPT */
};

/* Operations of the branch unit after which the next instruction runs. */
static const uint16_t straight_operations[] = {
    0x140, /* CCTL.LDCU */ 0x141, /* BSYNC */    0x142, /* BREAK */   0x145, /* BSSY */
    0x146, /* YIELD */     0x148, /* WARPSYNC */ 0x14e, /* LEPC */    0x152, /* RPCMOV */
    0x153, /* RPCMOV */    0x155, /* BMOV */     0x156, /* BMOV */    0x15d, /* NANOSLEEP */
};
/* clang-format on */

static int64_t displacement(const struct sass_arch *arch, struct sass_insn insn)
{
    uint64_t value = (uint64_t)sass_get(insn, TARGET_HIGH) << 30 | sass_get(insn, TARGET_MIDDLE);

    if (arch->split_targets)
        return sass_sign_extend((value << 8 | sass_get(insn, TARGET_LOW)) << 2, 58);
    return sass_sign_extend(value << 2, 50);
}

static const struct transfer_form *find_form(const struct sass_arch *arch, struct sass_insn insn)
{
    /* From sm_90, the wait that opens a collective section names where its lanes go on. */
    static const struct transfer_form collective = {0, SASS_FLOW_JUMP, SASS_OPERAND_NONE, false};
    static const struct transfer_form straight = {0, SASS_FLOW_NEXT, SASS_OPERAND_NONE, true};
    static const struct transfer_form unknown = {0, SASS_FLOW_UNKNOWN, SASS_OPERAND_NONE, true};
    uint32_t opcode = sass_get(insn, SASS_OPCODE) + WITH_UNIFORM * sass_get(insn, SASS_UNIFORM);
    uint32_t operation = sass_get(insn, SASS_OPERATION);

    for (size_t i = 0; i < ARRAY_LENGTH(forms); i++) {
        if (forms[i].opcode == opcode)
            return &forms[i];
    }
    if (operation == OPERATION_WARPSYNC && arch->split_targets && sass_get(insn, SYNC_COLLECTIVE))
        return &collective;
    for (size_t i = 0; i < ARRAY_LENGTH(straight_operations); i++) {
        if (straight_operations[i] == operation)
            return &straight;
    }
    return &unknown;
}

static bool is_conditional(struct sass_insn insn, enum sass_flow flow)
{
    if (sass_get(insn, SASS_CONDITION) != SASS_PT)
        return true;
    if (flow == SASS_FLOW_TRAP)
        return false;
    if (sass_get(insn, SASS_PREDICATE_SRC) != SASS_PT)
        return true;
    return flow == SASS_FLOW_JUMP && (sass_get(insn, SASS_OPERATION) != OPERATION_BRA ||
                                      sass_get(insn, SASS_UNIFORM) || sass_get(insn, BRANCH_MODE));
}

struct sass_transfer sass_transfer_decode(const struct sass_arch *arch, struct sass_insn insn,
                                          uint32_t offset)
{
    if (!sass_may_transfer(insn))
        return (struct sass_transfer){.flow = SASS_FLOW_NEXT};

    const struct transfer_form *form = find_form(arch, insn);
    struct sass_transfer transfer = {
        .flow = form->flow,
        .operand = form->operand,
        .reg = sass_get(insn, SASS_SRC_A),
        .conditional = is_conditional(insn, form->flow),
        .absolute = form->absolute,
        .base = displacement(arch, insn),
    };

    if (sass_get(insn, SASS_OPCODE) == OPCODE_RET)
        transfer.absolute = sass_get(insn, RETURN_ABSOLUTE);
    if (!transfer.absolute)
        transfer.base += (int64_t)offset + SASS_INSN_BYTES;
    return transfer;
}

bool sass_falls_through(const struct sass_transfer *transfer)
{
    switch (transfer->flow) {
    case SASS_FLOW_JUMP:
    case SASS_FLOW_INDIRECT_BRANCH:
    case SASS_FLOW_RETURN:
    case SASS_FLOW_EXIT:
        return transfer->conditional;
    default: /* a debugger can resume after a trap */
        return true;
    }
}

void sass_transfer_aim(const struct sass_arch *arch, struct sass_insn *insn, uint32_t offset,
                       int64_t base)
{
    uint64_t value = (uint64_t)(base - offset - SASS_INSN_BYTES) >> 2;

    if (arch->split_targets) {
        sass_set(insn, TARGET_LOW, value);
        value >>= 8;
    }
    sass_set(insn, TARGET_MIDDLE, value);
    sass_set(insn, TARGET_HIGH, value >> 30);
}

struct sass_insn sass_transfer_move(const struct sass_arch *arch, struct sass_insn insn,
                                    uint32_t from, uint32_t to)
{
    struct sass_transfer transfer = sass_transfer_decode(arch, insn, from);

    if (!transfer.absolute)
        sass_transfer_aim(arch, &insn, to, transfer.base);
    sass_set(&insn, SASS_CONDITION, SASS_PT);
    sass_set(&insn, SASS_PREDICATE_SRC, SASS_PT);
    return insn;
}

bool sass_transfer_is_plain(const struct sass_transfer *transfer, struct sass_insn insn)
{
    return transfer->flow == SASS_FLOW_INDIRECT_BRANCH || sass_get(insn, KEEPS_DEPTH);
}

struct sass_insn sass_transfer_divert(const struct sass_arch *arch, struct sass_insn insn,
                                      uint32_t offset, uint32_t target)
{
    struct sass_insn branch = {0};

    sass_set(&branch, SASS_OPCODE, OPCODE_BRA);
    sass_set(&branch, SASS_CONDITION, sass_get(insn, SASS_CONDITION));
    sass_set(&branch, SASS_PREDICATE_SRC, sass_get(insn, SASS_PREDICATE_SRC));
    sass_set(&branch, SASS_SCHEDULE, sass_get(insn, SASS_SCHEDULE));
    if (!is_conditional(branch, SASS_FLOW_JUMP))
        sass_set(&branch, SASS_WAIT_MASK, 0);
    sass_set(&branch, SASS_WRITE_SCOREBOARD, SASS_NO_SCOREBOARD);
    sass_set(&branch, SASS_READ_SCOREBOARD, SASS_NO_SCOREBOARD);
    if (sass_get(branch, SASS_STALL) < SASS_BRANCH_STALL)
        sass_set(&branch, SASS_STALL, SASS_BRANCH_STALL);
    sass_transfer_aim(arch, &branch, offset, target);
    return branch;
}
