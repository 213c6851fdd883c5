#include "verify/bounds/knowledge.h"

enum {
    /* For one question. Terms share their parts, so a walk could otherwise take for ever. */
    MOST_STEPS = 512,
};

static enum truth evaluate(const struct terms *terms, const struct knowledge *knowledge,
                           term condition, uint32_t *steps)
{
    struct term_node node = term_node(terms, condition);

    if (node.kind == TERM_CONSTANT)
        return node.a ? TRUTH_YES : TRUTH_NO;
    if (++*steps > MOST_STEPS)
        return TRUTH_OPEN;
    if (node.kind == TERM_NOT) {
        enum truth inner = evaluate(terms, knowledge, node.a, steps);

        return inner == TRUTH_OPEN ? inner : inner == TRUTH_NO ? TRUTH_YES : TRUTH_NO;
    }
    for (uint32_t i = 0; i < knowledge->count; i++) {
        if (knowledge->items[i].condition == condition)
            return knowledge->items[i].holds ? TRUTH_YES : TRUTH_NO;
    }
    if (node.kind != TERM_BOTH)
        return TRUTH_OPEN;

    enum truth left = evaluate(terms, knowledge, node.a, steps);
    enum truth right = left == TRUTH_NO ? left : evaluate(terms, knowledge, node.b, steps);

    return right == TRUTH_YES ? left : right;
}

static void assume(const struct terms *terms, struct knowledge *knowledge, term condition,
                   bool holds, uint32_t *steps)
{
    struct term_node node = term_node(terms, condition);

    if (node.kind == TERM_CONSTANT || ++*steps > MOST_STEPS)
        return;
    if (node.kind == TERM_NOT) {
        assume(terms, knowledge, node.a, !holds, steps);
    } else if (node.kind == TERM_BOTH && holds) {
        assume(terms, knowledge, node.a, true, steps);
        assume(terms, knowledge, node.b, true, steps);
    } else if (node.kind == TERM_BOTH && evaluate(terms, knowledge, node.a, steps) == TRUTH_YES) {
        assume(terms, knowledge, node.b, false, steps);
    } else if (node.kind == TERM_ANY ? !holds
                                     : node.kind == TERM_BOTH &&
                                           evaluate(terms, knowledge, node.b, steps) == TRUTH_YES) {
        assume(terms, knowledge, node.a, false, steps);
    } else if (knowledge->count < KNOWLEDGE_MOST &&
               evaluate(terms, knowledge, condition, steps) == TRUTH_OPEN) {
        knowledge->items[knowledge->count++] = (struct known){condition, holds};
    }
}

enum truth knowledge_of(const struct terms *terms, const struct knowledge *knowledge,
                        term condition)
{
    uint32_t steps = 0;

    return evaluate(terms, knowledge, condition, &steps);
}

void knowledge_assume(const struct terms *terms, struct knowledge *knowledge, term condition,
                      bool holds)
{
    uint32_t steps = 0;

    assume(terms, knowledge, condition, holds, &steps);
}

term knowledge_select(const struct terms *terms, const struct knowledge *knowledge, term value)
{
    while (term_node(terms, value).kind == TERM_SELECT) {
        struct term_node node = term_node(terms, value);
        enum truth truth = knowledge_of(terms, knowledge, node.a);

        if (truth == TRUTH_OPEN)
            break;
        value = truth == TRUTH_YES ? term_node(terms, node.b).a : term_node(terms, node.b).b;
    }
    return value;
}
