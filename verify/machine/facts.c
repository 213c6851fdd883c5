#include "verify/machine/facts.h"

bool facts_add(struct facts *facts, uint32_t *newest, term condition, bool holds)
{
    struct fact *fact = ARRAY_PUSH(facts->items, facts->count, facts->terms->error);

    if (!fact)
        return false;
    *fact = (struct fact){condition, holds, *newest};
    *newest = (uint32_t)facts->count;
    return true;
}

static bool add_case(struct facts *facts, uint32_t newest, struct fact_cases *cases)
{
    if (cases->count == FACTS_MAX_CASES)
        return error_set(facts->terms->error, REASON_VERIFY_FAILED,
                         "a condition has more than %d cases", FACTS_MAX_CASES);
    cases->newest[cases->count++] = newest;
    return true;
}

/* Whether the condition, with that value, always pins some value down. */
static bool pins_a_value(const struct terms *terms, term condition, bool holds)
{
    struct term_node node = term_node(terms, condition);

    if (node.kind == TERM_NOT)
        return pins_a_value(terms, node.a, !holds);
    if (node.kind != TERM_BOTH)
        return node.kind == TERM_EQUAL && holds;
    return holds ? pins_a_value(terms, node.a, true) || pins_a_value(terms, node.b, true)
                 : pins_a_value(terms, node.a, false) && pins_a_value(terms, node.b, false);
}

static bool assume_both(struct facts *facts, uint32_t newest, struct term_node both,
                        struct fact_cases *cases)
{
    struct fact_cases first = {.count = 0};

    if (!facts_assume(facts, newest, both.a, true, &first))
        return false;
    for (size_t i = 0; i < first.count; i++) {
        if (!facts_assume(facts, first.newest[i], both.b, true, cases))
            return false;
    }
    return true;
}

bool facts_assume(struct facts *facts, uint32_t newest, term condition, bool holds,
                  struct fact_cases *cases)
{
    struct term_node node = term_node(facts->terms, condition);

    if (node.depth > FACTS_MAX_DEPTH)
        return error_set(facts->terms->error, REASON_VERIFY_FAILED,
                         "a condition is more than %d deep", FACTS_MAX_DEPTH);
    if (node.kind == TERM_NOT)
        return facts_assume(facts, newest, node.a, !holds, cases);
    if (node.kind == TERM_BOTH && holds)
        return assume_both(facts, newest, node, cases);
    /* Splitting "not this or not that" is worthwhile only where each side names a value. */
    if (node.kind == TERM_BOTH && !pins_a_value(facts->terms, condition, false))
        return add_case(facts, newest, cases);
    if (node.kind == TERM_BOTH)
        return facts_assume(facts, newest, node.a, false, cases) &&
               facts_assume(facts, newest, node.b, false, cases);
    if (facts_prove(facts, newest, condition, !holds))
        return true;
    return facts_add(facts, &newest, condition, holds) && add_case(facts, newest, cases);
}

bool facts_prove(const struct facts *facts, uint32_t newest, term comparison, bool holds)
{
    struct term_node node = term_node(facts->terms, comparison);

    if (node.kind == TERM_CONSTANT)
        return (node.a != 0) == holds;
    for (; newest; newest = facts->items[newest - 1].older) {
        if (facts->items[newest - 1].comparison == comparison)
            return facts->items[newest - 1].holds == holds;
    }
    return false;
}

term facts_value(const struct facts *facts, uint32_t newest, term value)
{
    if (term_node(facts->terms, value).kind <= TERM_ADDRESS_HIGH)
        return value;
    for (; newest; newest = facts->items[newest - 1].older) {
        const struct fact *fact = &facts->items[newest - 1];
        struct term_node node = term_node(facts->terms, fact->comparison);
        term other = node.a == value ? node.b : node.a;

        if (fact->holds && node.kind == TERM_EQUAL && (node.a == value || node.b == value) &&
            term_node(facts->terms, other).kind <= TERM_ADDRESS_HIGH)
            return other;
    }
    return NO_TERM;
}

struct fact_range facts_range(const struct facts *facts, uint32_t newest, term value)
{
    struct fact_range range = {0, (uint64_t)UINT32_MAX + 1};

    for (; newest; newest = facts->items[newest - 1].older) {
        const struct fact *fact = &facts->items[newest - 1];
        struct term_node node = term_node(facts->terms, fact->comparison);

        if (node.kind != TERM_LESS || node.a != value)
            continue;

        struct term_node bound = term_node(facts->terms, node.b);

        if (bound.kind == TERM_CONSTANT && fact->holds && bound.a < range.end)
            range.end = bound.a;
        if (bound.kind == TERM_CONSTANT && !fact->holds && bound.a > range.least)
            range.least = bound.a;
    }
    return range;
}
