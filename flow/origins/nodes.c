#include "flow/origins/nodes.h"

#include "flow/origins/calls.h"
#include "flow/origins/peeks.h"
#include "flow/origins/premises.h"
#include "sass/table/form.h"

enum {
    MAX_PASSED_WRITES = 8, /* whose condition is known to have failed */
    MAX_COPIES = 64,
    ALWAYS = SASS_PT,
};

static uint32_t add_node(struct nodes *nodes, struct node node)
{
    struct node *added = ORIGIN_PUSH(nodes->context, nodes->items, nodes->count);

    if (!added)
        return NODE_UNKNOWN;
    *added = node;
    return (uint32_t)nodes->count - 1;
}

static void set_inputs(struct nodes *nodes, struct node *node, const struct node_input *inputs,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct node_input *input = ORIGIN_PUSH(nodes->context, nodes->inputs, nodes->input_count);

        if (!input)
            return;
        *input = inputs[i];
        if (node->input_count++ == 0)
            node->first_input = (uint32_t)nodes->input_count - 1;
    }
}

bool nodes_start(struct writes *writes, struct nodes *nodes)
{
    *nodes = (struct nodes){.context = writes->context, .tree = writes->tree, .writes = writes};
    add_node(nodes, (struct node){.kind = NODE_COMPUTED});
    add_node(nodes, (struct node){.kind = NODE_UNDEFINED});
    return !nodes->context->failed;
}

void nodes_free(struct nodes *nodes)
{
    free(nodes->items);
    free(nodes->inputs);
}

uint32_t node_condition_at(const struct nodes *nodes, uint32_t time)
{
    struct sass_insn insn = flow_insn(nodes->context->unit, tree_offset(nodes->tree, time));
    uint32_t condition = sass_get(insn, SASS_CONDITION);

    if (condition == ALWAYS)
        return ALWAYS;

    const struct sass_form *form = sass_form_find(nodes->context->program->arch, insn);

    if (!form || write_call(nodes->tree, time))
        return condition | CONDITION_UNUSABLE;
    return form->uniform || form->warp_wide ? condition | CONDITION_UNIFORM : condition;
}

/*
 * One lane's condition does not prove whether a uniform register is written, though in a correct
 * program all the lanes that use it agree.
 */
static uint32_t condition_for(uint32_t condition, uint32_t location)
{
    bool is_uniform = location >= SASS_UR0 && location < SASS_P0;

    return is_uniform && !(condition & CONDITION_UNIFORM) ? condition | CONDITION_UNUSABLE
                                                          : condition;
}

static struct premise premise_of(struct nodes *nodes, uint32_t condition, uint32_t time)
{
    if ((condition & SASS_PT) == SASS_PT || condition & CONDITION_UNUSABLE)
        return (struct premise){FLOW_NONE, true};
    return (struct premise){write_before(nodes->writes, condition_predicate(condition), time),
                            !(condition & SASS_NOT)};
}

static uint32_t node_of_write(struct nodes *nodes, uint32_t index)
{
    struct write *write = &nodes->writes->items[index];
    struct node node = {.location = write->location, .time = write->time};

    if (write->node || nodes->context->failed)
        return write->node;
    if (write->kind != WRITE_ENTRY)
        node.kind = NODE_PENDING_WRITE;
    else if (nodes->context->function->is_kernel)
        return NODE_NEVER;
    else
        node.kind = write->location < SASS_P0 ? NODE_ARGUMENT : NODE_COMPUTED;
    write->node = add_node(nodes, node);
    return write->node;
}

static uint32_t result_of(struct nodes *nodes, uint32_t index)
{
    const struct node *write = &nodes->items[index];

    if (!write->result && index > NODE_NEVER) {
        uint32_t result = add_node(nodes, (struct node){.kind = NODE_PENDING_RESULT,
                                                        .location = write->location,
                                                        .time = write->time});

        nodes->items[index].result = result;
    }
    return nodes->items[index].result;
}

static uint32_t read_location(struct nodes *nodes, uint32_t location, uint32_t time,
                              struct premise premise)
{
    uint32_t index = write_before(nodes->writes, location, time);

    for (uint32_t passed = 0; premise.write != FLOW_NONE && passed < MAX_PASSED_WRITES; passed++) {
        struct write write = nodes->writes->items[index];

        if (write.kind != WRITE_INSTRUCTION)
            break;

        uint32_t condition = condition_for(node_condition_at(nodes, write.time), location);
        enum premise_relation relation =
            premise_relate(nodes->writes, premise_of(nodes, condition, write.time), premise);

        if (relation == PREMISES_UNRELATED)
            break;
        if (relation == PREMISES_SAME)
            return result_of(nodes, node_of_write(nodes, index));
        index = write_before(nodes->writes, location, write.time);
    }
    return node_of_write(nodes, index);
}

uint32_t node_operand(struct nodes *nodes, uint32_t location, uint32_t time)
{
    return read_location(nodes, location, time,
                         premise_of(nodes, node_condition_at(nodes, time), time));
}

uint32_t node_before(struct nodes *nodes, uint32_t location, uint32_t time)
{
    return node_of_write(nodes, write_before(nodes->writes, location, time));
}

static uint32_t add_number(struct nodes *nodes, uint32_t value)
{
    return add_node(nodes, (struct node){.kind = NODE_NUMBER, .value = value});
}

static struct node relocated(const struct cubin_reloc *reloc)
{
    if ((reloc->type != CUBIN_RELOC_LOW_32 && reloc->type != CUBIN_RELOC_HIGH_32) ||
        (uint64_t)reloc->addend > UINT32_MAX)
        return (struct node){.kind = NODE_COMPUTED};
    return (struct node){
        .kind = reloc->type == CUBIN_RELOC_HIGH_32 ? NODE_SYMBOL : NODE_SYMBOL_LOW,
        .location = SASS_NO_REGISTER,
        .space = reloc->symbol,
        .value = (uint32_t)reloc->addend,
    };
}

static uint32_t add_load(struct nodes *nodes, const struct node *owner,
                         const struct sass_access *access, uint32_t at)
{
    uint32_t slot = write_slot(nodes->writes, access, at);
    struct node node = {.location = owner->location, .time = owner->time};

    if (slot == FLOW_NONE || write_slot_is_object(nodes->writes, slot)) {
        node.kind = NODE_LOADED;
        node.space = access->space;
        node.value = at;
    } else {
        node.kind = NODE_KEPT;
        set_inputs(nodes, &node, &(struct node_input){node_operand(nodes, slot, owner->time), 1},
                   1);
    }
    return add_node(nodes, node);
}

static uint32_t node_of_term(struct nodes *nodes, const struct node *owner,
                             const struct sass_instruction *instruction,
                             const struct sass_term *term)
{
    const struct origin_context *context = nodes->context;
    uint32_t index = 0;

    if (term->kind == SASS_TERM_REGISTER)
        return node_operand(nodes, term->reg, owner->time);

    const struct cubin_reloc *reloc =
        origin_reloc_at(context, tree_offset(nodes->tree, owner->time));

    if (reloc)
        return term->kind == SASS_TERM_IMMEDIATE ? add_node(nodes, relocated(reloc)) : NODE_UNKNOWN;
    switch (term->kind) {
    case SASS_TERM_IMMEDIATE:
        return add_number(nodes, (uint32_t)term->value);
    case SASS_TERM_SPECIAL:
        return add_node(nodes, (struct node){.kind = NODE_SPECIAL, .value = (uint32_t)term->value});
    case SASS_TERM_LOADED:
        return add_load(nodes, owner, instruction->accesses, (uint32_t)term->value);
    case SASS_TERM_BANK:
        if (term->reg != SASS_NO_REGISTER &&
            !peek_number(nodes->writes, term->reg, owner->time, &index))
            return add_load(nodes, owner, instruction->accesses,
                            (uint32_t)(term->value - instruction->accesses[0].offset));
        return add_node(nodes, (struct node){.kind = NODE_BANK,
                                             .space = term->bank,
                                             .value = (uint32_t)term->value + index});
    default:
        return NODE_UNKNOWN;
    }
}

static void expand_register(struct nodes *nodes, struct node *node,
                            const struct sass_instruction *instruction)
{
    static const uint8_t kinds[] = {
        [SASS_COMPUTED] = NODE_COMPUTED, [SASS_CHOICE] = NODE_SELECT,
        [SASS_SUM] = NODE_SUM,           [SASS_LOGIC] = NODE_LOGIC,
        [SASS_SHIFTED] = NODE_SHIFT,     [SASS_SHIFTED_WITH_SIGN] = NODE_SHIFT,
        [SASS_PRODUCT] = NODE_PRODUCT,   [SASS_LOW_BYTES] = NODE_LOW_BYTES,
        [SASS_SHUFFLED] = NODE_SHUFFLED,
    };
    struct sass_meaning meaning =
        sass_fuller_meaning_of(nodes->context->program->arch, instruction, node->location);
    struct node_input inputs[ARRAY_LENGTH(meaning.terms)] = {{0}};
    struct peeked swapped;

    peek_factor(nodes->writes, node->time, &meaning);
    if (meaning.making == SASS_LOGIC &&
        peek_swap(nodes->writes, node->location, node->time, &swapped)) {
        uint32_t input = node_operand(nodes, swapped.reg, swapped.time);

        node->kind = NODE_SUM;
        set_inputs(nodes, node, &(struct node_input){input, 1}, 1);
        return;
    }
    node->kind = meaning.making == SASS_COMPUTED && !instruction->access_count
                     ? NODE_ARITHMETIC
                     : kinds[meaning.making];
    node->has_rest = meaning.has_rest;
    node->value = meaning.detail;
    node->space = meaning.making == SASS_SHIFTED_WITH_SIGN;
    if (meaning.making == SASS_CHOICE)
        node->condition = (uint8_t)(sass_get(instruction->bits, SASS_PREDICATE_SRC) |
                                    (instruction->form->uniform ? CONDITION_UNIFORM : 0));
    for (size_t i = 0; i < meaning.term_count; i++)
        inputs[i] = (struct node_input){node_of_term(nodes, node, instruction, &meaning.terms[i]),
                                        meaning.terms[i].factor};
    set_inputs(nodes, node, inputs, meaning.term_count);
    /* An address that is only moved can be captured from its register. */
    if (node->kind == NODE_SUM && node->input_count == 1 && !node->has_rest &&
        inputs[0].factor == 1 && nodes->items[inputs[0].node].kind == NODE_SYMBOL) {
        nodes->items[inputs[0].node].location = node->location;
        nodes->items[inputs[0].node].time = node->time;
    }
}

static void keep(struct nodes *nodes, struct node *node, uint32_t input)
{
    node->kind = NODE_KEPT;
    set_inputs(nodes, node, &(struct node_input){input, 1}, 1);
}

/* A new frame holds nothing yet. Whatever else changes R1 leaves the words above it unknown. */
static bool opens_frame(const struct nodes *nodes, const struct sass_instruction *instruction,
                        uint32_t slot)
{
    struct sass_meaning meaning =
        sass_meaning_of(nodes->context->program->arch, instruction, SASS_SP);

    return meaning.making == SASS_SUM && meaning.term_count == 2 &&
           meaning.terms[1].kind == SASS_TERM_IMMEDIATE &&
           (int32_t)meaning.terms[1].value < -(int32_t)(slot * sizeof(uint32_t));
}

static void expand_slot(struct nodes *nodes, struct node *node,
                        const struct sass_instruction *instruction)
{
    uint32_t first = write_slot(nodes->writes, instruction->accesses, 0);
    uint32_t reg =
        first <= node->location
            ? sass_stored_register(instruction, (node->location - first) * sizeof(uint32_t))
            : SASS_NO_REGISTER;

    if (reg == SASS_RZ)
        keep(nodes, node, add_number(nodes, 0));
    else if (reg != SASS_NO_REGISTER)
        keep(nodes, node, node_operand(nodes, reg, node->time));
    else if (opens_frame(nodes, instruction, node->location - LOCATION_SLOT))
        node->kind = NODE_UNDEFINED;
}

static void expand_result(struct nodes *nodes, struct node *node)
{
    const struct flow_site *call = write_call(nodes->tree, node->time);
    struct sass_instruction instruction;

    node->kind = NODE_COMPUTED;
    if (call && node->location < SASS_P0) {
        enum call_effect effect = call_effect_on(nodes->context, call, node->location);

        if (effect == CALL_KEEPS || effect == CALL_IGNORES)
            keep(nodes, node, node_operand(nodes, node->location, node->time));
        else if (effect == CALL_RETURNS)
            node->kind = NODE_RETURNED;
        if (effect == CALL_IGNORES)
            node->kind = NODE_SUM;
        node->outlives_shadows = node->input_count > 0;
    } else if (!call &&
               origin_decode(nodes->context, tree_offset(nodes->tree, node->time), &instruction)) {
        if (node->location >= LOCATION_SLOT)
            expand_slot(nodes, node, &instruction);
        else
            expand_register(nodes, node, &instruction);
    }
}

static void expand_join(struct nodes *nodes, struct node *node, uint32_t block)
{
    const struct origin_context *context = nodes->context;

    node->kind = NODE_JOIN;
    for (uint32_t i = 0; i < context->blocks[block].predecessor_count; i++) {
        uint32_t from = origin_predecessor(context, block, i);
        struct node_input input = {NODE_NEVER, 1};

        if (nodes->tree->blocks[from].start && !context->blocks[from].traps)
            input.node = node_before(nodes, node->location, tree_end(nodes->tree, from));
        set_inputs(nodes, node, &input, 1);
    }
    if (block == 0)
        set_inputs(nodes, node, &(struct node_input){node_before(nodes, node->location, 0), 1}, 1);
}

static void expand_write(struct nodes *nodes, uint32_t index, struct node *node)
{
    uint32_t block = nodes->tree->block_at[node->time];

    if (nodes->tree->blocks[block].start == node->time) {
        expand_join(nodes, node, block);
        return;
    }

    uint32_t condition = node_condition_at(nodes, node->time);

    if (condition == ALWAYS) {
        expand_result(nodes, node);
        return;
    }

    struct premise failed =
        premise_of(nodes, condition_for(condition, node->location) ^ SASS_NOT, node->time);
    struct node_input inputs[] = {{NODE_NEVER, 1}, {NODE_NEVER, 1}};

    node->result = result_of(nodes, index);
    if (condition != (ALWAYS | SASS_NOT))
        inputs[0].node = node->result;
    inputs[1].node = read_location(nodes, node->location, node->time, failed);
    node->kind = NODE_GUARDED;
    node->condition = (uint8_t)condition;
    set_inputs(nodes, node, inputs, ARRAY_LENGTH(inputs));
}

struct node node_at(struct nodes *nodes, uint32_t index)
{
    struct node node = nodes->items[index];

    if (node.kind == NODE_PENDING_WRITE)
        expand_write(nodes, index, &node);
    else if (node.kind == NODE_PENDING_RESULT)
        expand_result(nodes, &node);
    else
        return node;
    if (nodes->context->failed)
        node = (struct node){.kind = NODE_COMPUTED};
    nodes->items[index] = node;
    return node;
}

uint32_t node_original(struct nodes *nodes, uint32_t index, bool through_stack)
{
    for (uint32_t i = 0; i < MAX_COPIES; i++) {
        struct node node = node_at(nodes, index);

        if ((node.kind != NODE_SUM && (node.kind != NODE_KEPT || !through_stack)) ||
            node.has_rest || node.input_count != 1 || node_input(nodes, &node, 0).factor != 1)
            break;
        index = node_input(nodes, &node, 0).node;
    }
    return index;
}

int32_t node_factor(const struct nodes *nodes, const struct node *node, uint32_t input)
{
    uint32_t factor = node_input(nodes, node, input).factor;

    if (node->kind == NODE_LOGIC || node->kind == NODE_LOW_BYTES ||
        (node->kind == NODE_SHIFT && input != 1) || (node->kind == NODE_PRODUCT && input != 2))
        return 0;
    return factor == 1 ? 1 : factor == UINT32_MAX ? -1 : 0;
}
