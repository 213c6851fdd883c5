#include "flow/origins/ranges/graph.h"

#include "flow/register_set.h"
#include "sass/integer.h"
#include "sass/logic.h"

enum {
    SPECIAL_LANE = 0x00,
    SPECIAL_THREAD_X = 0x21,
    SPECIAL_THREAD_Y = 0x22,
    SPECIAL_THREAD_Z = 0x23,
    LAST_LANE = 31,
    MAX_THREADS_Z = 64,
    BLOCK_SIZE_BYTES = 12,

    MAX_COPIES = 64,
    BRANCH_MODE = SASS_FIELD(32, 2),
    FIRST_AND_SECOND = 0xc0,
};

static uint32_t add_quantity(struct ranges *ranges, struct quantity quantity)
{
    struct quantity *added = ORIGIN_PUSH(ranges->nodes->context, ranges->items, ranges->count);

    if (!added)
        return QUANTITY_ANY;
    *added = quantity;
    added->range = quantity.is_solved ? quantity.range : RANGE_EMPTY;
    return (uint32_t)ranges->count - 1;
}

static uint32_t add_leaf(struct ranges *ranges, struct range range)
{
    return add_quantity(ranges, (struct quantity){.range = range, .is_solved = true});
}

/* A quantity's inputs must be added with none of another's in between. */
static void add_inputs(struct ranges *ranges, struct quantity *quantity,
                       const struct quantity_input *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct quantity_input *added =
            ORIGIN_PUSH(ranges->nodes->context, ranges->inputs, ranges->input_count);

        if (!added)
            return;
        *added = inputs[i];
        if (quantity->input_count++ == 0)
            quantity->first_input = (uint32_t)ranges->input_count - 1;
    }
}

static void make(struct ranges *ranges, struct quantity *quantity, enum quantity_kind kind,
                 uint32_t detail, const uint32_t *inputs, size_t count)
{
    quantity->kind = kind;
    quantity->detail = detail;
    for (size_t i = 0; i < count; i++)
        add_inputs(ranges, quantity, &(struct quantity_input){inputs[i], 1}, 1);
}

static uint32_t add_table(struct ranges *ranges, uint32_t time, uint32_t table,
                          const uint32_t inputs[SASS_LOGIC_INPUTS])
{
    struct quantity quantity = {.time = time};

    make(ranges, &quantity, QUANTITY_TABLE, table, inputs, SASS_LOGIC_INPUTS);
    return add_quantity(ranges, quantity);
}

static uint32_t add_both(struct ranges *ranges, uint32_t time, uint32_t outer, uint32_t inner)
{
    if (outer == QUANTITY_TRUE || inner == QUANTITY_TRUE)
        return outer == QUANTITY_TRUE ? inner : outer;
    return add_table(ranges, time, FIRST_AND_SECOND,
                     (const uint32_t[]){outer, inner, QUANTITY_TRUE});
}

bool graph_start(struct ranges *ranges)
{
    struct origin_context *context = ranges->nodes->context;

    if (!ranges->paths) {
        ranges->paths = origin_array(context, context->function->block_count, sizeof(uint32_t));
        add_leaf(ranges, RANGE_ANY);
        add_leaf(ranges, range_number(1));
    }
    return !context->failed;
}

/* The driver refuses a launch with more threads than the kernel allows. */
static struct range launch_range(const struct origin_context *context, const struct node *node)
{
    const struct cubin_meta *meta = context->unit->meta;
    uint32_t threads = meta->is_kernel ? meta->max_threads : CUBIN_MAX_THREADS;
    uint32_t within = node->value - context->program->arch->block_size_slot;

    if (node->kind == NODE_BANK)
        return node->space == 0 && within < BLOCK_SIZE_BYTES && within % sizeof(uint32_t) == 0
                   ? range_between(1, threads)
                   : RANGE_ANY;
    if (node->value == SPECIAL_THREAD_X || node->value == SPECIAL_THREAD_Y)
        return range_between(0, threads - 1);
    if (node->value == SPECIAL_THREAD_Z)
        return range_between(0, (threads < MAX_THREADS_Z ? threads : MAX_THREADS_Z) - 1);
    return node->value == SPECIAL_LANE ? range_between(0, LAST_LANE) : RANGE_ANY;
}

/* A word that never changes is one quantity, however often it is read. A clock is not. */
static uint32_t of_launch(struct ranges *ranges, const struct node *node)
{
    struct range range = launch_range(ranges->nodes->context, node);
    uint64_t key = (uint64_t)(node->kind == NODE_BANK ? node->space + 1 : 0) << 32 | node->value;

    if (node->kind == NODE_BANK ? node->space != 0 : range_equals(range, RANGE_ANY))
        return add_leaf(ranges, range);
    for (uint32_t i = 0; i < ranges->constant_count; i++) {
        if (ranges->constants[i].key == key)
            return ranges->constants[i].quantity;
    }

    uint32_t leaf = add_leaf(ranges, range);

    if (ranges->constant_count < ARRAY_LENGTH(ranges->constants))
        ranges->constants[ranges->constant_count++] = (struct launch_constant){key, leaf};
    return leaf;
}

static bool is_uniform(uint32_t location)
{
    return (location >= SASS_UR0 && location < SASS_P0) || location >= SASS_UP0;
}

/* A uniform register takes one lane's word, and what another lane knows may not hold of that. */
static bool is_from_lane(struct nodes *nodes, const struct node *node)
{
    bool from_lane = false;

    for (uint32_t i = 0; is_uniform(node->location) && i < node->input_count; i++) {
        struct node input = node_at(nodes, node_input(nodes, node, i).node);

        from_lane |= !is_uniform(input.location) && input.kind != NODE_NUMBER &&
                     input.kind != NODE_BANK && input.kind != NODE_SPECIAL;
    }
    return from_lane;
}

static bool is_copy(const struct nodes *nodes, const struct node *node)
{
    return node->kind == NODE_SUM && !node->has_rest && node->input_count == 1 &&
           node_input(nodes, node, 0).factor == 1;
}

static uint32_t of_node(struct ranges *ranges, uint32_t index)
{
    struct nodes *nodes = ranges->nodes;
    struct node node = node_at(nodes, index);

    for (uint32_t i = 0; i < MAX_COPIES && is_copy(nodes, &node) && !is_from_lane(nodes, &node);
         i++) {
        index = node_input(nodes, &node, 0).node;
        node = node_at(nodes, index);
    }
    /* Each of these two nodes stands for many words. */
    if (index <= NODE_NEVER)
        return add_leaf(ranges, RANGE_ANY);
    if (node.range)
        return node.range;
    if (node.kind == NODE_NUMBER)
        node.range = add_leaf(ranges, range_number(node.value));
    else if (node.kind == NODE_BANK || node.kind == NODE_SPECIAL)
        node.range = of_launch(ranges, &node);
    else
        node.range = add_quantity(
            ranges,
            (struct quantity){.kind = QUANTITY_PENDING_NODE, .detail = index, .time = node.time});
    return nodes->items[index].range = node.range;
}

uint32_t graph_operand(struct ranges *ranges, uint32_t reg, uint32_t time)
{
    return of_node(ranges, node_operand(ranges->nodes, reg, time));
}

static uint32_t of_term(struct ranges *ranges, struct sass_term term, uint32_t time)
{
    if (term.kind == SASS_TERM_REGISTER)
        return graph_operand(ranges, term.reg, time);
    if (term.kind == SASS_TERM_BANK)
        return of_launch(
            ranges,
            &(struct node){.kind = NODE_BANK, .space = term.bank, .value = (uint32_t)term.value});
    return add_leaf(ranges, term.kind == SASS_TERM_IMMEDIATE ? range_number((uint32_t)term.value)
                                                             : RANGE_ANY);
}

/* `condition` is as in a node. */
static uint32_t of_condition(struct ranges *ranges, uint32_t condition, uint32_t time)
{
    if (condition & CONDITION_UNUSABLE)
        return QUANTITY_TRUE;

    uint32_t plain =
        (condition & SASS_PT) == SASS_PT
            ? QUANTITY_TRUE
            : of_node(ranges, node_before(ranges->nodes, condition_predicate(condition), time));

    return condition & SASS_NOT ? add_table(ranges, time, UINT8_MAX - sass_rows_with(0),
                                            (const uint32_t[]){plain, QUANTITY_TRUE, QUANTITY_TRUE})
                                : plain;
}

static uint32_t add_comparison(struct ranges *ranges, const struct sass_instruction *instruction,
                               const struct sass_logic *logic, uint32_t time)
{
    struct quantity comparison = {.time = time, .is_signed = logic->is_signed};
    uint32_t operands[] = {of_term(ranges, logic->operands[0][0], time),
                           of_term(ranges, logic->operands[1][0], time)};

    if (logic->of_common_bits) {
        uint32_t result = registers_next(&instruction->writes, 0);
        struct quantity common = {.time = time};

        if (!instruction->conditional && result < SASS_P0) {
            operands[0] = of_node(ranges, node_before(ranges->nodes, result, time + 1));
        } else {
            make(ranges, &common, QUANTITY_LOGIC, LOGIC_A_AND_B,
                 (const uint32_t[]){operands[0], operands[1], QUANTITY_TRUE}, 3);
            operands[0] = add_quantity(ranges, common);
        }
        operands[1] = add_leaf(ranges, range_number(0));
    }
    make(ranges, &comparison, QUANTITY_COMPARISON, logic->orders, operands, 2);
    return add_quantity(ranges, comparison);
}

static void list_logic_inputs(struct ranges *ranges, const struct sass_instruction *instruction,
                              const struct sass_logic *logic, uint32_t time, uint32_t *inputs)
{
    for (size_t i = 0; i < SASS_LOGIC_INPUTS; i++) {
        if (logic->inputs[i] == SASS_NO_REGISTER)
            inputs[i] = QUANTITY_TRUE;
        else if (logic->inputs[i] == SASS_ITS_COMPARISON)
            inputs[i] = add_comparison(ranges, instruction, logic, time);
        else
            inputs[i] = of_node(ranges, node_before(ranges->nodes, logic->inputs[i], time));
    }
}

/* A branch with a mode may go by what other lanes have. That is the same for a uniform predicate.
 */
static uint32_t of_branch(struct ranges *ranges, uint32_t from, uint32_t to)
{
    const struct origin_context *context = ranges->nodes->context;
    uint32_t offset = context->blocks[from].end - SASS_INSN_BYTES;
    uint32_t time = tree_time(ranges->nodes->tree, from, offset);
    bool is_next = context->blocks[to].start == context->blocks[from].end;
    uint32_t inputs[SASS_LOGIC_INPUTS];
    struct sass_instruction last;
    struct sass_logic logic;

    if (!sass_may_transfer(flow_insn(context->unit, offset)) ||
        !origin_decode(context, offset, &last) || origin_reloc_at(context, offset))
        return QUANTITY_TRUE;
    if (last.transfer.flow == SASS_FLOW_EXIT && sass_get(last.bits, SASS_PREDICATE_SRC) == SASS_PT)
        return of_condition(ranges, sass_get(last.bits, SASS_CONDITION) ^ SASS_NOT, time);
    if (!sass_logic_of_branch(&last, &logic) || last.transfer.base == context->blocks[from].end ||
        (sass_get(last.bits, BRANCH_MODE) &&
         (logic.inputs[0] != SASS_NO_REGISTER || logic.inputs[1] != SASS_NO_REGISTER)) ||
        sass_get(last.bits, SASS_PREDICATE_DST_2))
        return QUANTITY_TRUE;
    list_logic_inputs(ranges, &last, &logic, time, inputs);
    return add_table(ranges, time, is_next ? UINT8_MAX - logic.table : logic.table, inputs);
}

/* A predicate that holds in each thread that is in the block. */
static uint32_t of_path(struct ranges *ranges, uint32_t block)
{
    if (!ranges->paths[block])
        ranges->paths[block] =
            block ? add_quantity(
                        ranges, (struct quantity){.kind = QUANTITY_PENDING_PATH,
                                                  .detail = block,
                                                  .time = ranges->nodes->tree->blocks[block].start})
                  : QUANTITY_TRUE;
    return ranges->paths[block];
}

/* The dominator's branch counts if every other way in comes from the block itself. */
static void expand_path(struct ranges *ranges, struct quantity *path)
{
    const struct origin_context *context = ranges->nodes->context;
    const struct tree *tree = ranges->nodes->tree;
    uint32_t block = path->detail;
    uint32_t dominator = tree->blocks[block].dominator;
    bool is_direct = true;

    for (uint32_t i = 0; i < context->blocks[block].predecessor_count; i++) {
        uint32_t from = origin_predecessor(context, block, i);
        uint32_t start = tree->blocks[from].start;

        is_direct &= from == dominator || !start || tree_dominates(tree, path->time, start);
    }

    const uint32_t inputs[] = {of_path(ranges, dominator),
                               is_direct ? of_branch(ranges, dominator, block) : QUANTITY_TRUE,
                               QUANTITY_TRUE};

    make(ranges, path, QUANTITY_TABLE, FIRST_AND_SECOND, inputs, ARRAY_LENGTH(inputs));
}

uint32_t graph_premise(struct ranges *ranges, uint32_t time)
{
    const struct tree *tree = ranges->nodes->tree;
    uint32_t path = of_path(ranges, tree->block_at[time]);
    struct sass_instruction instruction;

    if (!origin_decode(ranges->nodes->context, tree_offset(tree, time), &instruction))
        return path;
    return add_both(ranges, time, path,
                    of_condition(ranges,
                                 sass_get(instruction.bits, SASS_CONDITION) |
                                     (instruction.uniform_condition ? CONDITION_UNIFORM : 0),
                                 time));
}

static uint32_t of_edge(struct ranges *ranges, uint32_t block, uint32_t index)
{
    const struct origin_context *context = ranges->nodes->context;
    const struct tree *tree = ranges->nodes->tree;

    if (index == context->blocks[block].predecessor_count)
        return QUANTITY_TRUE;

    uint32_t from = origin_predecessor(context, block, index);

    if (!tree->blocks[from].start)
        return add_leaf(ranges, range_number(0));

    uint32_t path = of_path(ranges, from);

    return add_both(ranges, tree_end(tree, from), path, of_branch(ranges, from, block));
}

/* One lane's condition does not say whether a uniform register is written. */
static uint32_t of_choice(struct ranges *ranges, const struct node *node, uint32_t index)
{
    uint32_t path = of_path(ranges, ranges->nodes->tree->block_at[node->time]);

    if (is_uniform(node->location) && !(node->condition & CONDITION_UNIFORM))
        return path;
    return add_both(ranges, node->time, path,
                    of_condition(ranges, node->condition ^ (index ? SASS_NOT : 0), node->time));
}

static void expand_merge(struct ranges *ranges, struct quantity *merge, const struct node *node)
{
    struct nodes *nodes = ranges->nodes;
    uint32_t block = nodes->tree->block_at[node->time];
    uint32_t *pairs = origin_array(nodes->context, node->input_count, 2 * sizeof(*pairs));

    for (size_t i = 0; pairs && i < node->input_count; i++) {
        pairs[2 * i] = of_node(ranges, node_input(nodes, node, (uint32_t)i).node);
        pairs[2 * i + 1] = node->kind == NODE_JOIN ? of_edge(ranges, block, (uint32_t)i)
                                                   : of_choice(ranges, node, (uint32_t)i);
    }
    make(ranges, merge, node->kind == NODE_JOIN ? QUANTITY_JOIN : QUANTITY_CHOICE, block, pairs,
         pairs ? 2 * (size_t)node->input_count : 0);
    free(pairs);
}

static void expand_arithmetic(struct ranges *ranges, struct quantity *quantity,
                              const struct node *node, enum quantity_kind kind)
{
    struct quantity_input inputs[3];
    size_t count = 0;

    for (uint32_t i = 0; i < node->input_count; i++) {
        struct node_input input = node_input(ranges->nodes, node, i);

        inputs[count++] = (struct quantity_input){of_node(ranges, input.node), input.factor};
        if (kind == QUANTITY_SHIFT_RIGHT && i == 0)
            inputs[count++] =
                (struct quantity_input){add_leaf(ranges, range_number(node->value)), 1};
    }
    quantity->kind = kind;
    quantity->detail = node->value;
    quantity->is_signed = node->space;
    add_inputs(ranges, quantity, inputs, count);
}

/* For a node that has no inputs of its own, or not all. */
static void expand_instruction(struct ranges *ranges, struct quantity *quantity,
                               const struct node *node)
{
    static const uint8_t kinds[] = {
        [SASS_SHIFT_RIGHT] = QUANTITY_SHIFT_RIGHT,
        [SASS_SHIFT_LEFT] = QUANTITY_SHIFT_LEFT,
        [SASS_HIGH_PRODUCT] = QUANTITY_HIGH_PRODUCT,
        [SASS_LESSER] = QUANTITY_LESSER,
        [SASS_LARGER] = QUANTITY_GREATER,
    };
    const struct origin_context *context = ranges->nodes->context;
    uint32_t offset = tree_offset(ranges->nodes->tree, node->time);
    uint32_t inputs[SASS_LOGIC_INPUTS];
    struct sass_instruction instruction;
    struct sass_integer integer;
    struct sass_logic logic;

    if (!origin_decode(context, offset, &instruction) || origin_reloc_at(context, offset) ||
        !sass_set_has(&instruction.writes, node->location))
        return;
    if (node->location >= SASS_P0) {
        if (!sass_logic_of(context->program->arch, &instruction, node->location, &logic) ||
            logic.words > 1)
            return;
        list_logic_inputs(ranges, &instruction, &logic, node->time, inputs);
        make(ranges, quantity, QUANTITY_TABLE, logic.table, inputs, SASS_LOGIC_INPUTS);
    } else if (sass_integer_of(context->program->arch, &instruction, node->location, &integer)) {
        quantity->range = range_of_bits(integer.bits);
        quantity->is_signed = integer.is_signed;
        if (integer.operation == SASS_SOME_BITS)
            return;
        for (size_t i = 0; i < 2; i++)
            inputs[i] = of_term(ranges, integer.terms[i], node->time);
        make(ranges, quantity, kinds[integer.operation], 0, inputs, 2);
    }
}

static void expand_node(struct ranges *ranges, struct quantity *quantity)
{
    static const uint8_t kinds[NODE_JOIN + 1] = {
        [NODE_SUM] = QUANTITY_SUM,
        [NODE_LOGIC] = QUANTITY_LOGIC,
        [NODE_SHIFT] = QUANTITY_SHIFT_RIGHT,
        [NODE_PRODUCT] = QUANTITY_PRODUCT,
        [NODE_LOW_BYTES] = QUANTITY_LOW_BYTES,
    };
    struct node node = node_at(ranges->nodes, quantity->detail);

    quantity->kind = QUANTITY_LEAF;
    quantity->range = node.location >= SASS_P0 && node.location < SASS_NUMBER_COUNT
                          ? range_of_bits(1)
                          : RANGE_ANY;
    if (node_is_merge(&node))
        expand_merge(ranges, quantity, &node);
    else if (kinds[node.kind] && !node.has_rest && is_copy(ranges->nodes, &node))
        expand_arithmetic(ranges, quantity, &node, QUANTITY_ELSEWHERE);
    else if (kinds[node.kind] && !node.has_rest)
        expand_arithmetic(ranges, quantity, &node, kinds[node.kind]);
    else if (node.time && node.kind != NODE_LOADED && node.kind != NODE_KEPT)
        expand_instruction(ranges, quantity, &node);
    quantity->is_solved = quantity->kind == QUANTITY_LEAF;
    if (!quantity->is_solved)
        quantity->range = RANGE_EMPTY;
}

void graph_expand(struct ranges *ranges, uint32_t index)
{
    struct quantity quantity = ranges->items[index];

    if (quantity.kind == QUANTITY_PENDING_NODE)
        expand_node(ranges, &quantity);
    else if (quantity.kind == QUANTITY_PENDING_PATH)
        expand_path(ranges, &quantity);
    ranges->items[index] = quantity;
}
