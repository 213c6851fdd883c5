#include "verify/bounds/sum.h"

enum {
    MOST_STEPS = 128,
};

#define HIGH_HALF (UINT64_C(1) << 32)

static void add_part(struct sum *sum, term word, uint64_t factor)
{
    for (uint32_t i = 0; i < sum->count; i++) {
        if (sum->parts[i].word != word)
            continue;
        sum->parts[i].factor += factor;
        if (!sum->parts[i].factor)
            sum->parts[i] = sum->parts[--sum->count];
        return;
    }
    if (sum->count == SUM_MOST_PARTS || word == NO_TERM)
        sum->lost = true;
    else if (factor)
        sum->parts[sum->count++] = (struct sum_part){word, factor};
}

/* `factor` is a multiple of 2^32, so whatever the word's own arithmetic drops does not count. */
static void add_high(const struct terms *terms, struct sum *sum, term word, uint64_t factor)
{
    struct term_node node = term_node(terms, word);
    bool is_scaled = node.kind == TERM_SHIFT_LEFT || node.kind == TERM_MULTIPLY;

    if (++sum->steps > MOST_STEPS) {
        sum->lost = true;
    } else if (node.kind == TERM_CONSTANT) {
        sum->constant += factor * node.a;
    } else if (node.kind == TERM_ADD) {
        add_high(terms, sum, node.a, factor);
        add_high(terms, sum, node.b, factor);
    } else if (is_scaled && term_node(terms, node.b).kind == TERM_CONSTANT) {
        uint32_t by = term_node(terms, node.b).a;

        add_high(terms, sum, node.a, node.kind == TERM_MULTIPLY ? factor * by : factor << by);
    } else if (node.kind == TERM_MULTIPLY && term_node(terms, node.a).kind == TERM_CONSTANT) {
        add_high(terms, sum, node.b, factor * term_node(terms, node.a).a);
    } else {
        add_part(sum, word, factor);
    }
}

/* A sum's low word and its carry, times 2^32, together are its operands. */
static void add_low(const struct terms *terms, struct sum *sum, term word, uint64_t factor)
{
    struct term_node node = term_node(terms, word);

    if (node.kind == TERM_CONSTANT) {
        sum->constant += factor * node.a;
        return;
    }
    for (uint32_t i = 0; node.kind == TERM_ADD && i < sum->count; i++) {
        struct term_node carry = term_node(terms, sum->parts[i].word);

        if (carry.kind == TERM_CARRY && carry.a == node.a && carry.b == node.b &&
            sum->parts[i].factor == factor * HIGH_HALF) {
            sum->parts[i] = sum->parts[--sum->count];
            add_low(terms, sum, node.a, factor);
            add_low(terms, sum, node.b, factor);
            return;
        }
    }
    add_part(sum, word, factor);
}

void sum_add_word(const struct terms *terms, struct sum *sum, term word, int64_t factor)
{
    add_high(terms, sum, word, (uint64_t)factor * HIGH_HALF);
}

/* It is taken apart by itself, lest its carries cancel those that `sum` has. */
void sum_add_halves(const struct terms *terms, struct sum *sum, term low, term high, int64_t factor)
{
    struct sum own = sum_of_nothing();

    add_high(terms, &own, high, HIGH_HALF);
    add_low(terms, &own, low, 1);
    sum->lost |= own.lost;
    sum->constant += own.constant * (uint64_t)factor;
    for (uint32_t i = 0; i < own.count; i++)
        add_part(sum, own.parts[i].word, own.parts[i].factor * (uint64_t)factor);
}

void sum_add_pair(const struct terms *terms, struct sum *sum, term pair, int64_t factor)
{
    sum->lost |= term_node(terms, pair).kind != TERM_PAIR;
    if (!sum->lost)
        sum_add_halves(terms, sum, term_node(terms, pair).a, term_node(terms, pair).b, factor);
}

bool sum_words_apart(const struct terms *terms, term left, term right, int32_t *distance)
{
    struct sum sum = sum_of_nothing();

    sum_add_word(terms, &sum, left, 1);
    sum_add_word(terms, &sum, right, -1);
    *distance = (int32_t)(sum.constant >> 32);
    return sum_is_constant(&sum);
}

bool sum_pairs_apart(const struct terms *terms, term left, term right, int64_t *distance)
{
    struct sum sum = sum_of_nothing();

    sum_add_pair(terms, &sum, left, 1);
    sum_add_pair(terms, &sum, right, -1);
    *distance = (int64_t)sum.constant;
    return sum_is_constant(&sum);
}
