#include "verify/machine/terms.h"

#include "abi/bounds.h"

enum {
    FIRST_TABLE_SIZE = 512,
    MAX_TERMS = 1 << 22,
};

bool terms_start(struct terms *terms, struct error *error)
{
    *terms = (struct terms){.table_size = FIRST_TABLE_SIZE, .error = error};
    terms->table = array_new(terms->table_size, sizeof(*terms->table), error);
    return terms->table && ARRAY_PUSH(terms->nodes, terms->count, error);
}

void terms_free(struct terms *terms)
{
    free(terms->nodes);
    free(terms->table);
}

static term *find_slot(const struct terms *terms, const struct term_node *node)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (((uint64_t)node->a << 32 | node->b) + node->kind) * golden_ratio;

    for (size_t at = (hash ^ hash >> 32) * golden_ratio >> 32;; at++) {
        term *slot = &terms->table[at & (terms->table_size - 1)];
        const struct term_node *old = &terms->nodes[*slot];

        if (*slot == NO_TERM || (old->kind == node->kind && old->a == node->a && old->b == node->b))
            return slot;
    }
}

static bool make_room(struct terms *terms)
{
    if (terms->count == MAX_TERMS)
        return error_set(terms->error, REASON_LIMIT, "more than %d values in a check", MAX_TERMS);
    if (2 * terms->count < terms->table_size)
        return true;

    term *table = array_new(2 * terms->table_size, sizeof(*table), terms->error);

    if (!table)
        return false;
    free(terms->table);
    terms->table = table;
    terms->table_size *= 2;
    for (term i = 1; i < terms->count; i++)
        *find_slot(terms, &terms->nodes[i]) = i;
    return true;
}

static term intern(struct terms *terms, struct term_node node)
{
    terms->failed = terms->failed || !make_room(terms);
    if (terms->failed)
        return NO_TERM;

    term *slot = find_slot(terms, &node);

    if (*slot != NO_TERM)
        return terms->nodes[*slot].replacement ? terms->nodes[*slot].replacement : *slot;

    struct term_node *added = ARRAY_PUSH(terms->nodes, terms->count, terms->error);

    terms->failed = !added;
    if (!added)
        return NO_TERM;
    *added = node;
    *slot = (term)terms->count - 1;
    return *slot;
}

static term constant(struct terms *terms, uint32_t value)
{
    return intern(terms, (struct term_node){.kind = TERM_CONSTANT, .a = value});
}

/* Shift counts come from five-bit fields, and conditions are 0 or 1. */
static uint32_t compute(enum term_kind kind, uint32_t a, uint32_t b)
{
    switch (kind) {
    case TERM_SHIFT_LEFT:
        return a << b;
    case TERM_SHIFT_RIGHT:
        return a >> b;
    case TERM_ROTATE_LEFT:
        return a << b | a >> (-b & 31);
    case TERM_NOT:
        return !a;
    case TERM_LESS:
        return a < b;
    case TERM_EQUAL:
        return a == b;
    case TERM_ADD:
        return a + b;
    case TERM_CARRY:
        return a + b < a;
    case TERM_MULTIPLY:
        return a * b;
    case TERM_OR:
        return a | b;
    case TERM_XOR:
        return a ^ b;
    default:
        return a & b;
    }
}

static bool is_zero(const struct term_node *node)
{
    return node->kind == TERM_CONSTANT && node->a == 0;
}

static bool is_address(const struct term_node *node)
{
    return node->kind == TERM_ADDRESS_LOW || node->kind == TERM_ADDRESS_HIGH;
}

/* The operand of a sum whose other operand is the constant `amount`, or NO_TERM. */
static term without_addend(const struct terms *terms, const struct term_node *sum, uint32_t amount)
{
    for (int side = 0; sum->kind == TERM_ADD && side < 2; side++) {
        const struct term_node *addend = &terms->nodes[side ? sum->a : sum->b];

        if (addend->kind == TERM_CONSTANT && addend->a == amount)
            return side ? sum->b : sum->a;
    }
    return NO_TERM;
}

/* What the judge does with a kind, by the constant `number`. */
static term simplify_kind(struct terms *terms, enum term_kind kind, struct term_node left,
                          uint32_t number)
{
    const uint32_t end = 1U << ACCESS_KIND_PLACE_SHIFT;

    if (kind == TERM_EQUAL && number == 0)
        return constant(terms, false);
    if (left.kind == TERM_PLACE)
        return NO_TERM;
    if (kind == TERM_SHIFT_RIGHT && number == ACCESS_KIND_PLACE_SHIFT)
        return term_leaf(terms, TERM_PLACE, 0);
    if (kind == TERM_AND && number < end)
        return constant(terms, left.a & number);
    if (kind == TERM_ADD && number < end - left.a)
        return term_leaf(terms, TERM_KIND, left.a + number);
    return NO_TERM;
}

/* A predicate that was kept in a register, as one of two constants, comes back. */
static term simplify_selected(struct terms *terms, struct term_node select, term number)
{
    struct term_node cases = terms->nodes[select.b];

    if (terms->nodes[cases.a].kind != TERM_CONSTANT ||
        terms->nodes[cases.b].kind != TERM_CONSTANT || (cases.a == number) == (cases.b == number))
        return NO_TERM;
    return cases.a == number ? select.a : term_not(terms, select.a);
}

/* A simpler term with the same value, or NO_TERM. */
static term simplify(struct terms *terms, enum term_kind kind, term a, term b)
{
    struct term_node left = terms->nodes[a];
    struct term_node right = terms->nodes[b];

    if (left.kind == TERM_CONSTANT && right.kind == TERM_CONSTANT &&
        (kind < TERM_LOADED || kind >= TERM_NOT))
        return constant(terms, compute(kind, left.a, right.a));
    if ((kind == TERM_ADD || kind == TERM_CARRY) && (is_zero(&left) || is_zero(&right)))
        return is_zero(&left) == (kind == TERM_ADD) ? b : a;
    if (kind == TERM_SHIFT_LEFT && is_zero(&right))
        return a;
    if ((left.kind == TERM_KIND || left.kind == TERM_PLACE) && right.kind == TERM_CONSTANT &&
        kind != TERM_PAIR)
        return simplify_kind(terms, kind, left, right.a);
    if (kind == TERM_SELECT && left.kind == TERM_CONSTANT)
        return left.a ? right.a : right.b;
    if (kind == TERM_EQUAL && left.kind == TERM_SELECT && right.kind == TERM_CONSTANT)
        return simplify_selected(terms, left, b);
    if (kind == TERM_PAIR_LESS && right.kind == TERM_PAIR && is_zero(&terms->nodes[right.a]) &&
        right.a == right.b)
        return right.a;
    if (kind == TERM_NOT && left.kind == TERM_NOT)
        return left.a;
    if (kind == TERM_EQUAL &&
        (a == b || (terms->distinct_addresses && is_address(&left) && is_address(&right))))
        return constant(terms, a == b);
    if (kind == TERM_BOTH && left.kind == TERM_CONSTANT)
        return left.a ? b : a;
    if (kind == TERM_BOTH && right.kind == TERM_CONSTANT)
        return right.a ? a : b;
    if (kind == TERM_AND && is_zero(&right))
        return b;
    if (kind == TERM_AND && right.kind == TERM_CONSTANT && right.a == UINT32_MAX)
        return a;
    if (kind == TERM_ADD && right.kind == TERM_CONSTANT)
        return without_addend(terms, &left, 0U - right.a);
    return NO_TERM;
}

term term_make(struct terms *terms, enum term_kind kind, uint32_t a, uint32_t b)
{
    struct term_node node = {.kind = kind, .a = a, .b = b, .secret = kind == TERM_BANK && b};

    if (kind < TERM_SHIFT_LEFT)
        return intern(terms, node);

    term simpler = simplify(terms, kind, a, b);
    const struct term_node *left = &terms->nodes[a];
    const struct term_node *right = &terms->nodes[b];

    if (simpler != NO_TERM)
        return simpler;
    if (kind >= TERM_EQUAL && a > b) {
        node.a = b;
        node.b = a;
    }
    node.secret = left->secret || right->secret;
    if (kind == TERM_BOTH || kind == TERM_NOT)
        node.depth = 1 + (left->depth > right->depth ? left->depth : right->depth);
    return intern(terms, node);
}

term term_fresh(struct terms *terms)
{
    return intern(terms, (struct term_node){.kind = TERM_UNKNOWN, .a = (uint32_t)terms->count});
}
