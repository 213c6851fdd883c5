#include "verify/bounds/effects.h"

static term last_operand(const struct lane *lane, const struct sass_op *op)
{
    return op->kind == OP_COMPARE_BANK || op->kind == OP_COMPARE_HIGH_BANK
               ? term_bank(lane->terms, 0, 4 * op->value)
               : lane_last_operand(lane, op);
}

/* It compares two pairs if its chain holds the same comparison of two words. */
static term compare_high(const struct lane *lane, const struct sass_op *op)
{
    struct terms *terms = lane->terms;
    term chain = lane_predicate(lane, op->chain, false);
    term high = lane_register(lane, op->a);
    term other = last_operand(lane, op);
    struct term_node low =
        term_node(terms, comparison_negates(op->comparison) ? term_not(terms, chain) : chain);

    if (!comparison_orders(op->comparison))
        return NO_TERM;
    if (low.kind != TERM_LESS)
        return term_fresh(terms);
    high = term_make(terms, TERM_PAIR, comparison_swaps(op->comparison) ? low.b : low.a, high);
    other = term_make(terms, TERM_PAIR, comparison_swaps(op->comparison) ? low.a : low.b, other);
    return term_relate(terms, TERM_PAIR_LESS, op->comparison, high, other);
}

static term compare_doubles(const struct lane *lane, const struct sass_op *op)
{
    if (op->comparison != COMPARE_LESS && op->comparison != COMPARE_GREATER)
        return NO_TERM;

    term left = lane_pair(lane, op->a);

    return term_relate(lane->terms, TERM_DOUBLE_LESS, op->comparison, left,
                       op->kind == OP_COMPARE_PAIR ? lane_pair(lane, op->b)
                                                   : term_bank_pair(lane->terms, 4 * op->value));
}

static term decide(const struct lane *lane, const struct sass_op *op)
{
    struct terms *terms = lane->terms;
    term source;

    switch (op->kind) {
    case OP_COMPARE_HIGH:
    case OP_COMPARE_HIGH_BANK:
        return lane_combine(lane, op, compare_high(lane, op));
    case OP_COMPARE_PAIR:
    case OP_COMPARE_PAIR_BANK:
        return lane_combine(lane, op, compare_doubles(lane, op));
    case OP_VOTE:
        source = lane_predicate(lane, op->predicate_src, false);
        return term_make(terms, TERM_ANY, source, term_fresh(terms));
    case OP_FROM_UNIFORM_PREDICATE:
        return lane_predicate(lane, op->value, true);
    case OP_IN_WINDOW:
        return term_by(terms, TERM_IN_WINDOW, lane_pair(lane, op->a), op->value);
    default:
        return lane_decide(lane, op, last_operand(lane, op));
    }
}

static term calculate(const struct lane *lane, const struct sass_op *op, struct effect *effect)
{
    struct terms *terms = lane->terms;
    term last = last_operand(lane, op);
    term word = lane_calculate(lane, op, last);
    term a = !word && sass_op_has(op, ROLE_A) ? lane_register(lane, op->a) : NO_TERM;

    switch (op->kind) {
    case OP_ADD_LOW:
    case OP_ADD_LOW_IMMEDIATE:
    case OP_ADD_LOW_UNIFORM:
        effect->predicate = term_make(terms, TERM_CARRY, a, last);
        return term_make(terms, TERM_ADD, a, last);
    case OP_ADD_UNIFORM:
        return term_make(terms, TERM_ADD, a, last);
    case OP_ADD_HIGH:
    case OP_ADD_HIGH_IMMEDIATE:
    case OP_ADD_HIGH_UNIFORM:
        a = term_make(terms, TERM_ADD, a, last);
        return term_make(terms, TERM_ADD, a, lane_predicate(lane, op->predicate_src, false));
    case OP_SUBTRACT:
    case OP_SUBTRACT_UNIFORM:
        return term_make(terms, TERM_ADD, term_by(terms, TERM_MULTIPLY, a, UINT32_MAX), last);
    case OP_READ_SPECIAL:
        return op->value == SPECIAL_LANE ? term_leaf(terms, TERM_SPECIAL, op->value) : NO_TERM;
    case OP_SELECT_IMMEDIATE:
        a = term_make(terms, TERM_PAIR, a, last);
        return term_make(terms, TERM_SELECT, lane_predicate(lane, op->predicate_src, false), a);
    default:
        return word;
    }
}

static bool load_bank(const struct lane *lane, const struct sass_op *op, struct effect *effect)
{
    bool is_indexed = op->kind != OP_LOAD_BANK && op->a != SASS_RZ;

    for (uint32_t i = 0; i < sass_op_written(op); i++)
        effect->words[i] = is_indexed ? term_by(lane->terms, TERM_LOADED,
                                                lane_register(lane, op->a), op->value + 4 * i)
                                      : term_bank(lane->terms, op->bank, op->value + 4 * i);
    return op->value % (4 * sass_op_written(op)) == 0 && !(is_indexed && op->bank);
}

bool effect_of(const struct lane *lane, const struct sass_op *op, struct effect *effect)
{
    *effect = (struct effect){0};
    if (op->kind == OP_NOP)
        return true;
    if (op->kind == OP_LOAD_BANK || op->kind == OP_LOAD_BANK_PAIR ||
        op->kind == OP_LOAD_BANK_INDEXED)
        return load_bank(lane, op, effect);
    if (sass_op_has(op, ROLE_DST))
        effect->words[0] = calculate(lane, op, effect);
    else
        effect->predicate = decide(lane, op);
    return effect->words[0] || effect->predicate;
}

bool op_is_aligned(const struct sass_op *op)
{
    uint32_t reads[SASS_OP_MAX_READS];
    size_t count = sass_op_reads(op, reads);
    uint32_t b_words = op->kind == OP_STORE_SYSTEM                                      ? 4
                       : op->kind == OP_STORE_LOCAL_PAIR || op->kind == OP_COMPARE_PAIR ? 2
                                                                                        : 1;
    size_t own = (size_t)sass_op_has(op, ROLE_A) + sass_op_has(op, ROLE_C) +
                 (sass_op_has(op, ROLE_B) ? b_words : 0);

    return (count == own || op->a % 2 == 0 || op->a == SASS_RZ) &&
           (op->b % b_words == 0 || (op->b == SASS_RZ && b_words == 2)) &&
           (!sass_op_written(op) || op->dst % sass_op_written(op) == 0) &&
           (op->kind != OP_COMPARE_PAIR_BANK || op->value % 2 == 0);
}
