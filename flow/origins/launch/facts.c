/*
 * Parameters are the same in every thread and on every turn of a loop. So a fact holds throughout
 * if one thread has once passed a branch that needs it, whatever else that branch depends on.
 */
#include "flow/origins/launch/facts.h"

#include "flow/origins/premises.h"

enum {
    MAX_OPEN = 16,
    MAX_FOLLOWED = 16,
    MAX_CUTS = 4,
    SIGNED_BYTE = 1, /* as a SASS_ACCESS_SIZE, and so is each odd one below a word's */
    WORD_BYTES = 4,
};

#define SIGN_BIT (UINT32_C(1) << 31)

/* A number, or some bits of the parameters. */
struct operand {
    bool is_number;
    uint32_t where;
    uint32_t bits;  /* the number, or the mask */
    bool is_narrow; /* and its sign is extended, so only a comparison with 0 is understood */
};

struct inquiry {
    struct facts *facts;
    uint64_t found;
    uint32_t count;
    struct premise open[MAX_OPEN];
};

static bool read_bank(const struct origin_context *context, uint32_t bank, int64_t offset,
                      uint32_t size_bytes, struct operand *operand)
{
    const struct cubin_meta *meta = context->unit->meta;

    *operand = (struct operand){.where = (uint32_t)(offset - meta->param_base),
                                .bits = UINT32_MAX >> 8 * (WORD_BYTES - size_bytes)};
    return bank == 0 && offset >= meta->param_base &&
           offset + size_bytes <= (int64_t)meta->param_base + meta->param_bytes;
}

static bool read_narrow_load(const struct nodes *nodes, const struct node *node,
                             struct operand *operand)
{
    uint32_t offset = tree_offset(nodes->tree, node->time);
    struct sass_instruction load;
    const struct sass_access *access = load.accesses;

    if (!origin_decode(nodes->context, offset, &load) || origin_reloc_at(nodes->context, offset) ||
        load.access_count != 1 || access->space != SASS_SPACE_CONSTANT ||
        access->size_bytes >= WORD_BYTES || access->base != SASS_NO_REGISTER ||
        access->uniform_base != SASS_NO_REGISTER ||
        !read_bank(nodes->context, access->bank, access->offset, access->size_bytes, operand))
        return false;
    operand->is_narrow = sass_get(load.bits, SASS_ACCESS_SIZE) & SIGNED_BYTE;
    return true;
}

static bool apply_mask(struct operand *operand, uint32_t mask)
{
    if (operand->is_narrow && mask & ~operand->bits)
        return false;
    operand->bits &= mask;
    operand->is_narrow = false;
    return true;
}

/* Some bits of another node, with zeros or their sign above them. */
struct cut {
    uint32_t mask;
    bool has_sign;
};

static bool pass_cut(struct nodes *nodes, struct node *node, struct cut *cut)
{
    const struct origin_context *context = nodes->context;
    struct sass_instruction instruction;
    uint32_t input;

    if (node->kind == NODE_LOGIC && node->value == LOGIC_A_AND_B) {
        struct node other = node_at(nodes, node_input(nodes, node, 1).node);

        *cut = (struct cut){other.kind == NODE_NUMBER ? other.value : 0, false};
        input = node_input(nodes, node, 0).node;
    } else if (node->kind == NODE_ARITHMETIC &&
               origin_decode(context, tree_offset(nodes->tree, node->time), &instruction)) {
        *cut = (struct cut){sass_extended_bits(context->program->arch, &instruction), true};

        uint32_t reg = cut->mask ? sass_source_of(context->program->arch, &instruction, 0, 0).reg
                                 : SASS_NO_REGISTER;

        input = reg == SASS_NO_REGISTER ? NODE_UNKNOWN : node_operand(nodes, reg, node->time);
    } else {
        return false;
    }
    *node = node_at(nodes, cut->mask ? node_original(nodes, input, true) : NODE_UNKNOWN);
    return true;
}

static bool read_node(struct nodes *nodes, uint32_t index, struct operand *operand)
{
    struct node node = node_at(nodes, node_original(nodes, index, true));
    struct cut cuts[MAX_CUTS];
    uint32_t count = 0;

    while (count < MAX_CUTS && pass_cut(nodes, &node, &cuts[count]))
        count++;
    *operand = (struct operand){.is_number = true, .bits = node.value};
    if (node.kind == NODE_NUMBER)
        return count == 0;

    bool is_known =
        node.kind == NODE_BANK
            ? read_bank(nodes->context, node.space, node.value, WORD_BYTES, operand)
            : node.kind == NODE_COMPUTED && node.time && read_narrow_load(nodes, &node, operand);

    while (is_known && count-- > 0) {
        if (cuts[count].has_sign) {
            operand->bits &= cuts[count].mask;
            operand->is_narrow = true;
        } else {
            is_known = apply_mask(operand, cuts[count].mask);
        }
    }
    return is_known;
}

static bool read_term(struct nodes *nodes, struct sass_term term, uint32_t time,
                      struct operand *operand)
{
    *operand = (struct operand){.is_number = true, .bits = (uint32_t)term.value};
    if (term.kind == SASS_TERM_REGISTER)
        return read_node(nodes, node_operand(nodes, term.reg, time), operand);
    return term.kind == SASS_TERM_IMMEDIATE ||
           read_bank(nodes->context, term.bank, term.value, WORD_BYTES, operand);
}

static void add_fact(struct inquiry *inquiry, struct bounds_fact fact)
{
    struct facts *facts = inquiry->facts;
    uint32_t i = 0;

    while (i < facts->count && !bounds_same_fact(&facts->items[i], &fact))
        i++;
    if (i == FACTS_MAX)
        return;
    if (i == facts->count)
        facts->items[facts->count++] = fact;
    inquiry->found |= UINT64_C(1) << i;
}

/* Each set of orders is one stretch of numbers, which may wrap. */
static void add_order(struct inquiry *inquiry, struct operand word, uint32_t orders,
                      uint32_t number, bool is_signed)
{
    uint32_t least = is_signed ? SIGN_BIT : 0;
    uint32_t first = orders & SASS_LESS ? least : orders & SASS_EQUAL ? number : number + 1;
    uint32_t last = orders & SASS_GREATER ? least - 1 : orders & SASS_EQUAL ? number : number - 1;
    bool is_unequal = orders == SASS_UNEQUAL;

    if (is_unequal) {
        first = number + 1;
        last = number - 1;
    }
    if (orders && last - first != UINT32_MAX &&
        (!word.is_narrow || (number == 0 && (is_unequal || orders == SASS_EQUAL))))
        add_fact(inquiry, (struct bounds_fact){word.where, word.bits, first, last});
}

static uint32_t mirrored(uint32_t orders)
{
    return (orders & SASS_EQUAL) | (orders & SASS_LESS ? SASS_GREATER : 0) |
           (orders & SASS_GREATER ? SASS_LESS : 0);
}

static void add_comparison(struct inquiry *inquiry, const struct sass_logic *logic, uint32_t time,
                           bool holds)
{
    uint32_t orders = holds ? logic->orders : SASS_ANY_ORDER - logic->orders;
    struct operand both[2];

    for (uint32_t i = 0; i < logic->words && (logic->words == 1 || orders == SASS_EQUAL); i++) {
        if (!read_term(inquiry->facts->nodes, logic->operands[0][i], time, &both[0]) ||
            !read_term(inquiry->facts->nodes, logic->operands[1][i], time, &both[1]) ||
            both[0].is_number == both[1].is_number)
            continue;

        struct operand word = both[both[0].is_number];
        uint32_t number = both[both[1].is_number].bits;

        if (!logic->of_common_bits)
            add_order(inquiry, word, both[0].is_number ? mirrored(orders) : orders, number,
                      logic->is_signed);
        else if (apply_mask(&word, number))
            add_order(inquiry, word, orders, 0, false);
    }
}

static void suppose(struct inquiry *inquiry, uint32_t predicate, uint32_t time, bool holds)
{
    if (inquiry->count < MAX_OPEN)
        inquiry->open[inquiry->count++] =
            (struct premise){write_before(inquiry->facts->nodes->writes, predicate, time), holds};
}

/* An input is known if it is the same in every row that gives the result. */
static void suppose_result(struct inquiry *inquiry, const struct sass_logic *logic, uint32_t time,
                           bool holds)
{
    uint32_t rows = holds ? logic->table : UINT8_MAX - logic->table;

    for (size_t i = 0; rows && i < SASS_LOGIC_INPUTS; i++) {
        uint32_t with = rows & sass_rows_with(i);

        if (with && with != rows)
            continue;
        if (logic->inputs[i] == SASS_ITS_COMPARISON)
            add_comparison(inquiry, logic, time, with);
        else
            suppose(inquiry, logic->inputs[i], time, with);
    }
}

static uint64_t follow_premises(struct inquiry *inquiry)
{
    const struct writes *writes = inquiry->facts->nodes->writes;
    struct sass_logic logic;

    for (uint32_t i = 0; i < MAX_FOLLOWED && inquiry->count; i++) {
        struct premise premise = inquiry->open[--inquiry->count];

        if (premise_logic(writes, premise.write, &logic))
            suppose_result(inquiry, &logic, writes->items[premise.write].time, premise.holds);
    }
    return inquiry->found;
}

static uint64_t facts_of_edge(struct facts *facts, uint32_t from, uint32_t to)
{
    const struct tree *tree = facts->nodes->tree;
    const struct flow_block *blocks = tree->context->blocks;
    struct inquiry inquiry = {.facts = facts};
    struct sass_instruction branch;
    struct sass_logic logic;

    if (!origin_decode(tree->context, blocks[from].end - SASS_INSN_BYTES, &branch) ||
        !sass_logic_of_branch(&branch, &logic) ||
        (branch.transfer.flow == SASS_FLOW_JUMP && branch.transfer.base == blocks[from].end))
        return 0;
    suppose_result(&inquiry, &logic, tree_end(tree, from) - 1,
                   blocks[to].start != blocks[from].end);
    return follow_premises(&inquiry);
}

uint64_t facts_of_entry(struct facts *facts, uint32_t block)
{
    const struct tree *tree = facts->nodes->tree;

    return block != 0 && tree->context->blocks[block].predecessor_count == 1
               ? facts_of_edge(facts, tree->blocks[block].dominator, block)
               : 0;
}

/* The branches above the join's dominator are the same for all its inputs. */
static uint64_t facts_of_join(struct facts *facts, uint32_t join, uint32_t input)
{
    const struct tree *tree = facts->nodes->tree;
    struct origin_context *context = tree->context;

    if (input == context->blocks[join].predecessor_count)
        return 0;

    uint32_t block = origin_predecessor(context, join, input);

    if (!tree->blocks[block].start)
        return 0;

    uint64_t found = facts_of_edge(facts, block, join);

    for (; block != 0 && block != tree->blocks[join].dominator && origin_spend(context, 1);
         block = tree->blocks[block].dominator)
        found |= facts_of_entry(facts, block);
    return found;
}

static uint64_t facts_of_condition(struct facts *facts, uint32_t condition, uint32_t time)
{
    struct inquiry inquiry = {.facts = facts};

    if (condition & CONDITION_UNUSABLE || (condition & SASS_PT) == SASS_PT)
        return 0;
    suppose(&inquiry, condition_predicate(condition), time, !(condition & SASS_NOT));
    return follow_premises(&inquiry);
}

uint64_t facts_of_guard(struct facts *facts, uint32_t time)
{
    return facts_of_condition(facts, node_condition_at(facts->nodes, time), time);
}

uint64_t facts_of_input(struct facts *facts, const struct node *merge, uint32_t input)
{
    return merge->kind == NODE_JOIN
               ? facts_of_join(facts, facts->nodes->tree->block_at[merge->time], input)
               : facts_of_condition(facts, merge->condition ^ (input ? SASS_NOT : 0), merge->time);
}

static bool implies(const struct bounds_fact *fact, const struct bounds_fact *other)
{
    return fact->where == other->where && fact->mask == other->mask &&
           (uint64_t)(fact->first - other->first) + (fact->last - fact->first) <=
               other->last - other->first;
}

struct bounds_condition facts_condition(const struct facts *facts, uint64_t set)
{
    struct bounds_condition condition = {0};

    for (uint32_t i = 0; set && i < facts->count; i++) {
        for (uint32_t k = 0; set >> i & 1 && k < facts->count; k++) {
            if (k != i && implies(&facts->items[i], &facts->items[k]))
                set &= ~(UINT64_C(1) << k);
        }
    }
    for (; set && condition.count < BOUNDS_MAX_FACTS; set &= set - 1)
        condition.facts[condition.count++] = facts->items[__builtin_ctzll(set)];
    return condition;
}
