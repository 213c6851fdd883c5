/* Properties of the encoders and decoders, on seeded random instructions of every architecture. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sass/op.h"
#include "sass/transfer.h"

enum {
    ROUNDS = 200000,
    CODE_BYTES = 1 << 28,
};

static uint32_t below(uint64_t bound)
{
    static unsigned short state[3] = {1, 2, 3};

    return (uint32_t)((uint32_t)jrand48(state) % bound);
}

static uint64_t any_word(void)
{
    uint64_t high = below(UINT64_C(1) << 32);

    return high << 32 | below(UINT64_C(1) << 32);
}

static uint32_t any_offset(void)
{
    return below(CODE_BYTES / SASS_INSN_BYTES) * SASS_INSN_BYTES;
}

static const struct sass_arch *any_arch(void)
{
    static const uint32_t models[] = {75, 80, 86, 90, 100, 120};

    return sass_arch_find(models[below(ARRAY_LENGTH(models))]);
}

/* Any value in the range that the hardware gives the op. */
static uint32_t any_value(enum sass_op_kind kind)
{
    switch (kind) {
    case OP_MOVE_UNIFORM:
    case OP_COMPARE_UNIFORM:
        return below(64);
    case OP_SHIFT_RIGHT:
    case OP_FUNNEL_LEFT:
        return below(32);
    case OP_READ_SPECIAL:
        return below(256);
    case OP_LOAD_BANK:
        return below(1 << 15);
    case OP_LOAD_LOCAL:
    case OP_STORE_LOCAL:
    case OP_LOAD_SYSTEM:
        return below(1 << 24) - (1 << 23);
    default:
        return (uint32_t)any_word();
    }
}

static uint32_t any_if(const struct sass_op *op, enum sass_role role, uint32_t bound)
{
    return sass_op_has(op, role) ? below(bound) : 0;
}

static struct sass_op any_op(void)
{
    struct sass_op op = {.kind = below(OP_KIND_COUNT)};

    op.condition = below(16);
    op.dst = any_if(&op, ROLE_DST, 256);
    op.a = any_if(&op, ROLE_A, 256);
    op.b = any_if(&op, ROLE_B, 256);
    op.c = any_if(&op, ROLE_C, 256);
    op.shift = any_if(&op, ROLE_SHIFT, 32);
    op.predicate_dst = any_if(&op, ROLE_PREDICATE_DST, 8);
    op.predicate_src = any_if(&op, ROLE_PREDICATE_SRC, 16);
    op.comparison = any_if(&op, ROLE_COMPARISON, 8);
    op.combination = any_if(&op, ROLE_COMBINATION, 2);
    if (op.kind == OP_BRANCH)
        op.value = any_offset();
    else if (sass_op_has(&op, ROLE_VALUE))
        op.value = any_value(op.kind);
    return op;
}

static struct sass_insn scheduled(const struct sass_arch *arch, const struct sass_op *op,
                                  uint32_t offset)
{
    struct sass_insn insn = sass_op_encode(arch, op, offset);
    bool late = sass_op_is_asynchronous(op);

    sass_set(&insn, SASS_STALL, sass_op_least_stall(op));
    sass_set(&insn, SASS_WRITE_SCOREBOARD,
             late && sass_op_has(op, ROLE_DST) ? 0 : SASS_NO_SCOREBOARD);
    sass_set(&insn, SASS_READ_SCOREBOARD, late && sass_op_has(op, ROLE_A) ? 1 : SASS_NO_SCOREBOARD);
    return insn;
}

static void every_op_decodes_as_it_was_encoded(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        const struct sass_arch *arch = any_arch();
        uint32_t offset = any_offset();
        struct sass_op op = any_op();
        struct sass_op decoded;

        assert_true(sass_op_decode(arch, scheduled(arch, &op, offset), offset, &decoded));
        assert_memory_equal(&decoded, &op, sizeof(op));
    }
}

static void no_bit_outside_the_schedule_is_ignored(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        const struct sass_arch *arch = any_arch();
        uint32_t offset = any_offset();
        unsigned bit = SASS_FIELD(below(128), 1);
        struct sass_op op = any_op();
        struct sass_op decoded;
        struct sass_insn insn = scheduled(arch, &op, offset);
        uint32_t schedule = sass_get(insn, SASS_SCHEDULE);

        sass_set(&insn, bit, !sass_get(insn, bit));
        if (sass_get(insn, SASS_SCHEDULE) == schedule &&
            sass_op_decode(arch, insn, offset, &decoded))
            assert_memory_not_equal(&decoded, &op, sizeof(op));
    }
}

/* A transfer whose bits are random, but for its aim. */
static struct sass_insn any_transfer(const struct sass_arch *arch, uint32_t offset, int64_t base)
{
    struct sass_insn insn;
    enum sass_flow flow;

    do {
        insn.low = any_word();
        insn.high = any_word();
        flow = sass_transfer_decode(arch, insn, offset).flow;
    } while (flow == SASS_FLOW_NEXT || flow == SASS_FLOW_UNKNOWN);
    sass_transfer_aim(arch, &insn, offset, base);
    return insn;
}

static void a_moved_transfer_keeps_its_aim(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS / 20; round++) {
        const struct sass_arch *arch = any_arch();
        uint32_t from = any_offset();
        uint32_t to = any_offset();
        uint32_t base = any_offset();
        struct sass_insn insn = any_transfer(arch, from, base);
        struct sass_transfer before = sass_transfer_decode(arch, insn, from);
        struct sass_transfer after =
            sass_transfer_decode(arch, sass_transfer_move(arch, insn, from, to), to);

        assert_true(before.absolute || before.base == base);
        assert_int_equal(after.base, before.base);
        assert_int_equal(after.flow, before.flow);
        assert_int_equal(after.operand, before.operand);
        assert_int_equal(after.absolute, before.absolute);
        assert_int_equal(after.reg, before.reg);
    }
}

static void a_diversion_keeps_the_predicates_and_waits(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS / 20; round++) {
        const struct sass_arch *arch = any_arch();
        uint32_t from = any_offset();
        uint32_t to = any_offset();
        struct sass_insn insn = any_transfer(arch, from, 0);
        struct sass_insn branch = sass_transfer_divert(arch, insn, from, to);
        struct sass_transfer decoded = sass_transfer_decode(arch, branch, from);

        assert_int_equal(decoded.flow, SASS_FLOW_JUMP);
        assert_int_equal(decoded.base, to);
        assert_int_equal(sass_get(branch, SASS_CONDITION), sass_get(insn, SASS_CONDITION));
        assert_int_equal(sass_get(branch, SASS_PREDICATE_SRC), sass_get(insn, SASS_PREDICATE_SRC));
        /* Only lanes that fall through need the waits here. */
        assert_int_equal(sass_get(branch, SASS_WAIT_MASK),
                         decoded.conditional ? sass_get(insn, SASS_WAIT_MASK) : 0);
        assert_true(sass_get(branch, SASS_STALL) >= sass_get(insn, SASS_STALL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_decodes_as_it_was_encoded),
        cmocka_unit_test(no_bit_outside_the_schedule_is_ignored),
        cmocka_unit_test(a_moved_transfer_keeps_its_aim),
        cmocka_unit_test(a_diversion_keeps_the_predicates_and_waits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
