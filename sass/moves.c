#include "sass/moves.h"

#include "sass/effects.h"

enum {
    MOV = 0x202,
    MOV_IMMEDIATE = 0x802,
    MOV_BANK = 0xa02,
    SEL = 0x207,
    SEL_IMMEDIATE = 0x807,
    IMAD = 0x224,
    IMAD_IMMEDIATE = 0x424,
    IMAD_BANK = 0x624,
    HFMA2_IMMEDIATE = 0x431,
    HFMA2_MMA_IMMEDIATE = 0x435,
    IADD3_IMMEDIATE = 0x810,
    IADD_IMMEDIATE = 0x835,
    VIADD_IMMEDIATE = 0x836,
    UMOV_IMMEDIATE = 0x882,
    USEL_IMMEDIATE = 0x887,
    LEPC_OFFSET = 0x94e,
    LDC = 0xb82,
    LDL = 0x983,
    STL = 0x387,

    MOVE_LANES = SASS_FIELD(72, 4),
    ADD_MODIFIERS = SASS_FIELD(72, 4),
    IMAD_CARRY_OR_NEGATE = SASS_FIELD(74, 2),
    HALF_MODIFIERS = SASS_FIELD(73, 16),
    LDC_MODE = SASS_FIELD(78, 2),
    LEPC_DISPLACEMENT = SASS_FIELD(24, 32),

    ALL_LANES = 0xf,
    ACCESS_32_BITS = 4,
    WORD_BYTES = 4,
};

static size_t from_register(uint32_t reg, struct sass_source *source)
{
    *source = reg == SASS_RZ ? (struct sass_source){.kind = SASS_SOURCE_IMMEDIATE}
                             : (struct sass_source){.kind = SASS_SOURCE_REGISTER, .reg = reg};
    return 1;
}

static size_t from_immediate(struct sass_insn insn, struct sass_source *source)
{
    *source = (struct sass_source){.kind = SASS_SOURCE_IMMEDIATE,
                                   .value = sass_get(insn, SASS_IMMEDIATE)};
    return 1;
}

static size_t from_bank(struct sass_insn insn, uint32_t index, uint32_t word,
                        struct sass_source *source)
{
    uint32_t offset = sass_get(insn, SASS_BANK_OFFSET);

    if (sass_get(insn, SASS_UNIFORM))
        return 0;
    *source = (struct sass_source){
        .kind = SASS_SOURCE_BANK,
        .reg = index,
        .bank = sass_get(insn, SASS_BANK),
        .value =
            (index == SASS_RZ ? offset : sass_sign_extend(offset, 16)) + (int64_t)word * WORD_BYTES,
    };
    return 1;
}

/* Whether a local load or store moves whole words at a fixed place in the frame. */
static bool is_frame_access(struct sass_insn insn, int64_t *slot)
{
    *slot = sass_sign_extend(sass_get(insn, SASS_MEMORY_OFFSET), 24);
    return sass_get(insn, SASS_SRC_A) == SASS_SP && !sass_get(insn, SASS_UNIFORM) &&
           sass_get(insn, SASS_ACCESS_SIZE) >= ACCESS_32_BITS;
}

/* IMAD with a zero product is the compiler's way to move on the multiplier's pipe. */
static size_t multiply_sources(struct sass_insn insn, struct sass_source *source)
{
    uint32_t opcode = sass_get(insn, SASS_OPCODE);

    if (sass_get(insn, SASS_SRC_A) != SASS_RZ || sass_get(insn, IMAD_CARRY_OR_NEGATE))
        return 0;
    if (opcode == IMAD)
        return from_register(sass_get(insn, SASS_SRC_C), source);
    if (opcode == IMAD_IMMEDIATE)
        return from_immediate(insn, source);
    return sass_get(insn, SASS_FIELD(62, 2)) ? 0 : from_bank(insn, SASS_RZ, 0, source);
}

static size_t move_sources(struct sass_insn insn, uint32_t word, struct sass_source *source)
{
    uint32_t reg = sass_get(insn, SASS_SRC_B);

    if (sass_get(insn, MOVE_LANES) != ALL_LANES)
        return 0;
    if (sass_get(insn, SASS_OPCODE) == MOV)
        return from_register(reg == SASS_RZ ? reg : reg + word, source);
    if (word != 0)
        return 0;
    if (sass_get(insn, SASS_OPCODE) == MOV_BANK)
        return from_bank(insn, SASS_RZ, 0, source);
    return from_immediate(insn, source);
}

size_t sass_sources(const struct sass_arch *arch, struct sass_insn insn, uint32_t offset,
                    uint32_t reg, struct sass_source sources[2])
{
    uint32_t word = reg - sass_get(insn, SASS_DST);
    int64_t slot;

    switch (sass_get(insn, SASS_OPCODE)) {
    case MOV:
    case MOV_IMMEDIATE:
    case MOV_BANK:
        return move_sources(insn, word, sources);
    case IMAD:
    case IMAD_IMMEDIATE:
    case IMAD_BANK:
        return multiply_sources(insn, sources);
    case HFMA2_IMMEDIATE:
    case HFMA2_MMA_IMMEDIATE: /* -0 * 0 + immediate */
        if (arch->wide_integers && sass_get(insn, SASS_OPCODE) == HFMA2_MMA_IMMEDIATE)
            return 0;
        if (sass_get(insn, SASS_SRC_A) != SASS_RZ || sass_get(insn, SASS_SRC_C) != SASS_RZ ||
            sass_get(insn, HALF_MODIFIERS))
            return 0;
        return from_immediate(insn, sources);
    case SEL:
        return from_register(sass_get(insn, SASS_SRC_A), &sources[0]) +
               from_register(sass_get(insn, SASS_SRC_B), &sources[1]);
    case SEL_IMMEDIATE:
        return from_register(sass_get(insn, SASS_SRC_A), &sources[0]) +
               from_immediate(insn, &sources[1]);
    case LDC:
        if (sass_get(insn, SASS_ACCESS_SIZE) < ACCESS_32_BITS || sass_get(insn, LDC_MODE))
            return 0;
        return from_bank(insn, sass_get(insn, SASS_SRC_A), word, sources);
    case LDL:
        if (!is_frame_access(insn, &slot))
            return 0;
        *sources = (struct sass_source){.kind = SASS_SOURCE_STACK,
                                        .value = slot + (int64_t)word * WORD_BYTES};
        return 1;
    case LEPC_OFFSET:
        *sources = (struct sass_source){
            .kind = SASS_SOURCE_CODE,
            .value =
                sass_sign_extend(sass_get(insn, LEPC_DISPLACEMENT), 32) + offset + SASS_INSN_BYTES,
        };
        return word == 0;
    default:
        return 0;
    }
}

bool sass_stores_slot(struct sass_insn insn, int64_t slot, uint32_t *reg)
{
    int64_t first;

    if (sass_get(insn, SASS_OPCODE) != STL || !is_frame_access(insn, &first))
        return false;

    int64_t size_bytes = WORD_BYTES << (sass_get(insn, SASS_ACCESS_SIZE) - ACCESS_32_BITS);

    if (slot < first || slot >= first + size_bytes)
        return false;
    *reg = sass_get(insn, SASS_SRC_B);
    if (*reg != SASS_RZ)
        *reg += (uint32_t)((slot - first) / WORD_BYTES);
    return true;
}

bool sass_adjusts_stack(struct sass_insn insn, int64_t *amount)
{
    uint32_t opcode = sass_get(insn, SASS_OPCODE);

    *amount = sass_sign_extend(sass_get(insn, SASS_IMMEDIATE), 32);
    if (sass_get(insn, SASS_DST) != SASS_SP || sass_get(insn, SASS_SRC_A) != SASS_SP ||
        sass_get(insn, ADD_MODIFIERS))
        return false;
    return opcode == VIADD_IMMEDIATE || opcode == IADD_IMMEDIATE ||
           (opcode == IADD3_IMMEDIATE && sass_get(insn, SASS_SRC_C) == SASS_RZ);
}

bool sass_starts_stack(const struct sass_arch *arch, struct sass_insn insn)
{
    struct sass_source sources[2];

    return sass_registers_contain(sass_registers_written(arch, insn), SASS_SP) &&
           sass_sources(arch, insn, 0, SASS_SP, sources) == 1 &&
           sources[0].kind == SASS_SOURCE_BANK && sources[0].bank == 0 &&
           sources[0].reg == SASS_RZ && sources[0].value == arch->stack_slot;
}
