/* Inline code with real results, between two copies. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "rewrite/assembler.h"

static struct buffer code;
static struct assembler out;
static struct error error;

/* The program's instruction: it stalls for one cycle and waits for the first scoreboard. */
static struct sass_insn own(void)
{
    struct sass_insn insn = assemble_one(out.arch, op_move(4, 5), 0, 1);

    sass_set(&insn, SASS_WAIT_MASK, 1);
    return insn;
}

static int start(void **state)
{
    (void)state;
    assembler_start(&out, sass_arch_find(90), &code, &error);
    (void)emit_copy(&out, own());
    return 0;
}

static int finish(void **state)
{
    (void)state;
    assembler_free(&out);
    buffer_free(&code);
    return 0;
}

static uint32_t field_at(uint32_t offset, enum sass_field field)
{
    return sass_get(sass_load(code.data + offset), field);
}

static uint32_t cycles_between(uint32_t first, uint32_t last)
{
    uint32_t cycles = 0;

    for (; first < last; first += SASS_INSN_BYTES)
        cycles += field_at(first, SASS_STALL);
    return cycles;
}

/* Returns where it lies. Neither copy may have changed. */
static uint32_t emit_anchor(void)
{
    uint32_t at = emit_copy(&out, own());

    assert_true(sass_equal(sass_load(code.data), own()));
    assert_true(sass_equal(sass_load(code.data + at), own()));
    return at;
}

static void results_are_ready_before_the_anchor(void **state)
{
    (void)state;
    emit(&out, op_test(0, 4, COMPARE_EQUAL, 0));
    assert_true(cycles_between(SASS_INSN_BYTES, emit_anchor()) >= out.arch->condition_latency);
}

static void a_load_is_awaited_before_the_anchor(void **state)
{
    (void)state;
    emit(&out, op_load_bank(8, 0));
    assert_true(field_at(emit_anchor() - SASS_INSN_BYTES, SASS_WAIT_MASK) >>
                    field_at(SASS_INSN_BYTES, SASS_WRITE_SCOREBOARD) &
                1);
}

static void a_wait_comes_only_once_a_scoreboard_shows(void **state)
{
    (void)state;
    emit_wait_for_all(&out);
    emit(&out, op_plain(OP_NOP));

    uint32_t waits = emit_anchor() - SASS_INSN_BYTES;

    assert_int_equal(field_at(waits, SASS_WAIT_MASK), SASS_ALL_SCOREBOARDS);
    assert_true(cycles_between(0, waits) >= SASS_SCOREBOARD_LATENCY);
}

static void a_result_may_be_left_running(void **state)
{
    (void)state;
    emit(&out, op_test(0, 5, COMPARE_EQUAL, 0));
    leave_running_for(&out, 10);
    assert_int_equal(cycles_between(SASS_INSN_BYTES, emit_anchor()),
                     out.arch->condition_latency - 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(results_are_ready_before_the_anchor, start, finish),
        cmocka_unit_test_setup_teardown(a_load_is_awaited_before_the_anchor, start, finish),
        cmocka_unit_test_setup_teardown(a_wait_comes_only_once_a_scoreboard_shows, start, finish),
        cmocka_unit_test_setup_teardown(a_result_may_be_left_running, start, finish),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
