/*
 * Any instruction: its parts agree with each other, whatever decodes as an op encodes to the same
 * bits, and moves keep their aim.
 */
#include <string.h>

#include "sass/meaning.h"
#include "sass/op.h"
#include "sass/print.h"
#include "tests/fuzz/fuzz.h"

static bool is_read(const struct sass_instruction *instruction, uint32_t number)
{
    return number == SASS_NO_REGISTER || sass_set_has(&instruction->reads, number);
}

static void check_operands(const struct sass_arch *arch, const struct sass_instruction *instruction)
{
    uint32_t stored = sass_stored_register(instruction, 0);

    require(stored == SASS_RZ || is_read(instruction, stored));
    require(instruction->access_count <= ARRAY_LENGTH(instruction->accesses));
    for (size_t i = 0; i < instruction->access_count; i++)
        require(is_read(instruction, instruction->accesses[i].base) &&
                is_read(instruction, instruction->accesses[i].uniform_base));
    for (uint32_t reg = 0; reg < SASS_P0; reg++) {
        bool written = sass_set_has(&instruction->writes, reg);

        if (!written && reg % 32 != 1) /* a few of the others are enough */
            continue;

        struct sass_meaning meaning = sass_meaning_of(arch, instruction, reg);

        require(reg >= SASS_UR0 || sass_may_write(arch, instruction->bits, reg) == written);
        require(meaning.term_count <= (written ? ARRAY_LENGTH(meaning.terms) : 0));
        for (size_t i = 0; i < meaning.term_count; i++)
            require(is_read(instruction, meaning.terms[i].reg));
    }
}

/* Aimed elsewhere and back, it has the bits that it had. */
static void check_aim(const struct sass_arch *arch, const struct sass_instruction *instruction,
                      uint32_t from, uint32_t to)
{
    struct sass_insn insn = instruction->bits;
    struct sass_instruction moved;

    if (!sass_aim(arch, &insn, to, instruction->referred))
        return;
    require(sass_decode(arch, insn, to, &moved) && moved.referred == instruction->referred);
    require(memcmp(&moved.reads, &instruction->reads, sizeof(moved.reads)) == 0);
    require(sass_aim(arch, &insn, from, instruction->referred));
    require(sass_equal(insn, instruction->bits));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct sass_arch *arch = size == SASS_INSN_BYTES + 5 ? sass_arch_find(data[0]) : NULL;

    if (!arch)
        return 0;

    struct sass_insn insn = sass_load(data + 5);
    uint32_t from = load_u16(data + 1) * SASS_INSN_BYTES;
    uint32_t to = load_u16(data + 3) * SASS_INSN_BYTES;
    struct sass_transfer before = sass_transfer_decode(arch, insn, from);
    struct sass_instruction instruction;
    struct sass_op op;

    if (sass_decode(arch, insn, from, &instruction)) {
        check_operands(arch, &instruction);
        check_aim(arch, &instruction, from, to);
    }
    require(strlen(sass_print(arch, &instruction).text) < sizeof(struct sass_text) - 1);
    if (before.flow != SASS_FLOW_NEXT && before.base >= 0 && before.base <= UINT32_MAX) {
        struct sass_transfer after =
            sass_transfer_decode(arch, sass_transfer_move(arch, insn, from, to), to);

        require(after.flow == before.flow && after.base == before.base && after.reg == before.reg);
    }
    if (sass_op_decode(arch, insn, from, &op)) {
        sass_set(&insn, SASS_SCHEDULE, 0);
        require(sass_equal(sass_op_encode(arch, &op, from), insn));
        require(!sass_op_has(&op, ROLE_DST) || op.dst == SASS_RZ ||
                sass_set_has(&instruction.writes, op.dst));
    }
    return 0;
}
