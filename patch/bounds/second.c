/*
 * A limit may be good only for some launches, or a guess. Where its access has a shadow too, a
 * second test in cold code tries that, so that such a launch does not ask the judge every time.
 */
#include <string.h>

#include "patch/bounds/spread.h"

/* What the tests of other accesses keep across the branch of the one at `index`. */
static void hold_later_verdicts(const struct planner *planner, size_t index, struct sass_set *held)
{
    uint32_t end = planner->accesses[index].check.pointer.offset + SPREAD_REACH * SASS_INSN_BYTES;

    for (size_t i = index;
         i < planner->access_count && planner->accesses[i].check.pointer.offset <= end; i++) {
        const struct access_check *check = &planner->accesses[i].check;

        if (check->verdict != MANIFEST_NONE && (i == index || check->test.is_spread))
            sass_set_add(held, SASS_P0 + check->verdict);
    }
}

static void hold(struct sass_set *held, uint32_t number, bool keeps)
{
    if (keeps)
        sass_set_add(held, number);
    else
        registers_drop(held, number);
}

static bool take_room(struct planner *planner, size_t index, struct sass_set held)
{
    struct access_check *check = &planner->accesses[index].check;
    struct scratch scratch = scratch_at(planner, check->pointer.offset);
    struct test *test = &check->second;

    test->predicate = MANIFEST_NONE;
    if (!arch_compares_pairs(planner->program->arch))
        hold_later_verdicts(planner, index, &held);
    registers_remove(&scratch.spare, &held);
    if (!arch_compares_pairs(planner->program->arch) &&
        (test->predicate = scratch_take_predicate(&scratch)) == MANIFEST_NONE)
        return false;
    test->address = MANIFEST_NONE;
    test->bounds[0] = scratch_take(&scratch, 2);
    test->bounds[1] = scratch_take(&scratch, 2);
    if (test->bounds[1] == MANIFEST_NONE)
        test->bounds[1] = test->bounds[0];
    return test->bounds[0] != MANIFEST_NONE || borrow_for_test(planner, check, test, false);
}

/* Each test that fed the verdict is made again, in the same registers. */
static void plan_second_test(struct planner *planner, size_t index, const struct sass_set *held)
{
    struct access_check *first = &planner->accesses[index].check;
    bool fits = take_room(planner, index, *held);

    for (struct access_check *check = first; check; check = check->covers) {
        struct test *test = &check->second;

        if (test->form == TEST_NONE)
            continue;
        test->predicate = first->second.predicate;
        memcpy(test->bounds, first->second.bounds, sizeof(test->bounds));
        add_operand_wait(planner, check, test, first->pointer.offset, &first->second.wait);
        fits &= test->low >= 0 || test->bounds[0] != test->bounds[1];
    }
    if (!fits || first->second.wait.never)
        first->second.form = TEST_NONE;
}

void plan_second_tests(struct planner *planner)
{
    struct sass_set held = {0};

    for (size_t i = 0; i < planner->access_count; i++) {
        struct access_check *check = &planner->accesses[i].check;

        if (!access_is_checked(&planner->accesses[i]) || check->test.form == TEST_COVERED)
            continue;
        if (check->keeper != MANIFEST_NONE)
            sass_set_add(&held, check->keeper);
        if (check->verdict == MANIFEST_NONE)
            check->second.form = TEST_NONE;
        if (check->second.form != TEST_NONE)
            plan_second_test(planner, i, &held);
        if (check->keeper != MANIFEST_NONE)
            hold(&held, check->keeper, check->has_followers);
        if (check->verdict != MANIFEST_NONE)
            hold(&held, SASS_P0 + check->verdict, check->has_followers);
    }
}
