/* Cold code may test again before its stub, and go back to the program if all lanes pass. */
#include "verify/bounds/proof.h"

#include "flow/register_set.h"

enum {
    MOST_STEPS = 256,
};

bool is_second_test(const struct proof *proof, uint32_t at)
{
    for (uint32_t end = at + MOST_STEPS * SASS_INSN_BYTES; at < end; at += SASS_INSN_BYTES) {
        const struct line *line =
            at >= proof->reader->cold_start ? reader_line(proof->reader, at) : NULL;

        if (!line || sass_op_branches(&line->op))
            return line && line->op.condition != SASS_PT;
    }
    return false;
}

/* The stub is then run once, with no knowledge of what any of these branches may have changed. */
static const char *note_failure(struct warp *warp, const struct sass_op *op,
                                const struct detour *start, struct second_test *test)
{
    struct terms *terms = &warp->terms;
    term passed = term_not(terms, lane_predicate(&warp->lane, op->condition, false));

    if (!warp_stays_together(warp, op))
        return "the warp's lanes may part here";
    if (test->stub && test->stub != op->value)
        return "its second test has two stubs";
    test->stub = op->value;
    test->passed = term_make(terms, TERM_BOTH, test->passed, passed);
    EACH_REGISTER(number, &warp->written)
    {
        term first = start->values[number] ? start->values[number] : warp->original[number];

        if (warp->current[number] != first)
            sass_set_add(&test->changed, number);
    }
    return warp->fault;
}

const char *run_second_test(struct proof *proof, const struct detour *start, uint32_t *at,
                            struct second_test *test)
{
    struct warp *warp = proof->warp;

    *test = (struct second_test){.passed = term_constant(&warp->terms, true)};
    for (size_t step = 0; step < MOST_STEPS; step++, *at += SASS_INSN_BYTES) {
        const struct line *line = reader_line(proof->reader, *at);
        const char *fault =
            line ? warp_step(warp, line, NULL) : "an instruction that no check may have";

        if (!fault && line->op.kind == OP_BRANCH && line->op.condition == SASS_PT) {
            test->back = line->op.value;
            return NULL;
        }
        if (!fault && sass_op_branches(&line->op))
            fault = note_failure(warp, &line->op, start, test);
        if (fault)
            return fault;
    }
    return "its second test is too long";
}
