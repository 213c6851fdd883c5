#include "verify/bounds/effects.h"

enum {
    UNIFORM_COUNT = 80,
};

term lane_register(const struct lane *lane, uint32_t reg)
{
    return reg == SASS_RZ ? term_constant(lane->terms, 0) : lane->read(lane->context, reg);
}

term lane_pair(const struct lane *lane, uint32_t reg)
{
    term low = lane_register(lane, reg);

    return term_make(lane->terms, TERM_PAIR, low, lane_register(lane, reg + (reg != SASS_RZ)));
}

term lane_predicate(const struct lane *lane, uint32_t predicate, bool uniform)
{
    uint32_t which = predicate & SASS_PT;

    if (which == SASS_PT)
        return term_constant(lane->terms, predicate == SASS_PT);

    term value = lane->read(lane->context, (uniform ? SASS_UP0 : SASS_P0) + which);

    return predicate & SASS_NOT ? term_not(lane->terms, value) : value;
}

/* The op's last operand, which is a word. */
static term last_operand(const struct lane *lane, const struct sass_op *op)
{
    switch (op->kind) {
    case OP_MOVE_UNIFORM:
    case OP_SUBTRACT_UNIFORM:
    case OP_ADD_UNIFORM:
    case OP_ADD_LOW_UNIFORM:
    case OP_ADD_HIGH_UNIFORM:
    case OP_COMPARE_UNIFORM:
        return op->value >= UNIFORM_COUNT ? term_fresh(lane->terms)
                                          : lane->read(lane->context, SASS_UR0 + op->value);
    case OP_COMPARE_BANK:
    case OP_COMPARE_HIGH_BANK:
        return term_bank(lane->terms, 0, 4 * op->value);
    default:
        return sass_op_has(op, ROLE_B) ? lane_register(lane, op->b)
                                       : term_constant(lane->terms, op->value);
    }
}

/* Each ordering is "less", with its operands in either order, or the opposite of that. */
static bool swaps(uint32_t comparison)
{
    return comparison == COMPARE_GREATER || comparison == COMPARE_AT_MOST;
}

static bool negates(uint32_t comparison)
{
    return comparison == COMPARE_AT_LEAST || comparison == COMPARE_AT_MOST ||
           comparison == COMPARE_NOT_EQUAL;
}

static bool orders(uint32_t comparison)
{
    return comparison == COMPARE_LESS || comparison == COMPARE_AT_LEAST || swaps(comparison);
}

static term relate(struct terms *terms, enum term_kind kind, uint32_t comparison, term left,
                   term right)
{
    term result = swaps(comparison) ? term_make(terms, kind, right, left)
                                    : term_make(terms, kind, left, right);

    return negates(comparison) ? term_not(terms, result) : result;
}

static term compare_words(const struct lane *lane, const struct sass_op *op)
{
    if (!orders(op->comparison) && op->comparison != COMPARE_EQUAL &&
        op->comparison != COMPARE_NOT_EQUAL)
        return NO_TERM;

    term left = lane_register(lane, op->a);

    return relate(lane->terms, orders(op->comparison) ? TERM_LESS : TERM_EQUAL, op->comparison,
                  left, last_operand(lane, op));
}

/* It compares two pairs if its chain holds the same comparison of two words. */
static term compare_high(const struct lane *lane, const struct sass_op *op)
{
    struct terms *terms = lane->terms;
    term chain = lane_predicate(lane, op->chain, false);
    term high = lane_register(lane, op->a);
    term other = last_operand(lane, op);
    struct term_node low =
        term_node(terms, negates(op->comparison) ? term_not(terms, chain) : chain);

    if (!orders(op->comparison))
        return NO_TERM;
    if (low.kind != TERM_LESS)
        return term_fresh(terms);
    high = term_make(terms, TERM_PAIR, swaps(op->comparison) ? low.b : low.a, high);
    other = term_make(terms, TERM_PAIR, swaps(op->comparison) ? low.a : low.b, other);
    return relate(terms, TERM_PAIR_LESS, op->comparison, high, other);
}

static term compare_doubles(const struct lane *lane, const struct sass_op *op)
{
    if (op->comparison != COMPARE_LESS && op->comparison != COMPARE_GREATER)
        return NO_TERM;

    term left = lane_pair(lane, op->a);

    return relate(lane->terms, TERM_DOUBLE_LESS, op->comparison, left,
                  op->kind == OP_COMPARE_PAIR ? lane_pair(lane, op->b)
                                              : term_bank_pair(lane->terms, 4 * op->value));
}

static term combine(const struct lane *lane, const struct sass_op *op, term result, bool with_or)
{
    term other = lane_predicate(lane, op->predicate_src, false);

    if (result == NO_TERM)
        return NO_TERM;
    return with_or ? term_either(lane->terms, result, other)
                   : term_make(lane->terms, TERM_BOTH, result, other);
}

static term overlaps(const struct lane *lane, const struct sass_op *op)
{
    struct terms *terms = lane->terms;
    term low = term_by(terms, TERM_EQUAL,
                       term_by(terms, TERM_AND, lane_register(lane, op->a), op->value), 0);
    term high = term_by(terms, TERM_EQUAL, lane_register(lane, op->c), 0);

    return term_not(terms, term_make(terms, TERM_BOTH, low, high));
}

static term decide(const struct lane *lane, const struct sass_op *op)
{
    struct terms *terms = lane->terms;
    bool with_or = op->combination == COMBINE_OR;
    term source;

    switch (op->kind) {
    case OP_COMPARE:
    case OP_COMPARE_IMMEDIATE:
    case OP_COMPARE_UNIFORM:
    case OP_COMPARE_BANK:
        return combine(lane, op, compare_words(lane, op), with_or);
    case OP_COMPARE_HIGH:
    case OP_COMPARE_HIGH_BANK:
        return combine(lane, op, compare_high(lane, op), with_or);
    case OP_COMPARE_PAIR:
    case OP_COMPARE_PAIR_BANK:
        return combine(lane, op, compare_doubles(lane, op), with_or);
    case OP_OVERLAPS:
        return combine(lane, op, overlaps(lane, op), true);
    case OP_VOTE:
        source = lane_predicate(lane, op->predicate_src, false);
        return term_make(terms, TERM_ANY, source, term_fresh(terms));
    case OP_FROM_UNIFORM_PREDICATE:
        return lane_predicate(lane, op->value, true);
    case OP_IN_WINDOW:
        return term_by(terms, TERM_IN_WINDOW, lane_pair(lane, op->a), op->value);
    default:
        return NO_TERM;
    }
}

static term calculate(const struct lane *lane, const struct sass_op *op, struct effect *effect)
{
    struct terms *terms = lane->terms;
    term a = sass_op_has(op, ROLE_A) ? lane_register(lane, op->a) : NO_TERM;
    term last = last_operand(lane, op);

    switch (op->kind) {
    case OP_MOVE:
    case OP_MOVE_IMMEDIATE:
    case OP_MOVE_UNIFORM:
        return last;
    case OP_ADD_LOW:
    case OP_ADD_LOW_IMMEDIATE:
    case OP_ADD_LOW_UNIFORM:
        effect->predicate = term_make(terms, TERM_CARRY, a, last);
        return term_make(terms, TERM_ADD, a, last);
    case OP_ADD:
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
    case OP_FUNNEL_LEFT:
        return op->a == op->c ? term_make(terms, TERM_ROTATE_LEFT, a, last) : NO_TERM;
    case OP_XOR:
        return term_make(terms, TERM_XOR, a, last);
    case OP_OR:
        return term_make(terms, TERM_OR, a, last);
    case OP_AND_IMMEDIATE:
        return term_make(terms, TERM_AND, a, last);
    case OP_MULTIPLY_ADD:
        a = term_make(terms, TERM_MULTIPLY, a, last);
        return term_make(terms, TERM_ADD, a, lane_register(lane, op->c));
    case OP_APPEND:
    case OP_APPEND_IMMEDIATE:
        return term_make(terms, TERM_ADD, term_by(terms, TERM_SHIFT_LEFT, a, op->shift), last);
    case OP_SHIFT_RIGHT:
        return term_make(terms, TERM_SHIFT_RIGHT, lane_register(lane, op->c), last);
    case OP_READ_SPECIAL:
        return op->value == SPECIAL_LANE ? term_leaf(terms, TERM_SPECIAL, op->value) : NO_TERM;
    case OP_SELECT_IMMEDIATE:
        a = term_make(terms, TERM_PAIR, a, last);
        return term_make(terms, TERM_SELECT, lane_predicate(lane, op->predicate_src, false), a);
    default:
        return NO_TERM;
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
