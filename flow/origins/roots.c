#include "flow/origins/roots.h"

#include "flow/origins/calls.h"
#include "flow/origins/forms.h"
#include "flow/register_set.h"

enum {
    WORD_BYTES = 4,
    PAIR_BYTES = 8,
    MAX_PARTNER_DISTANCE = 32, /* instructions between the two halves of a pointer */
    MAX_MERGED = 16,
    MAX_DELAY = 256, /* and between a pointer and its capture */
};

void root_note_low_word(struct nodes *nodes, uint32_t node)
{
    struct flow_list todo = {0};

    origin_add(nodes->context, &todo, node);
    while (todo.count && origin_spend(nodes->context, 1)) {
        uint32_t index = todo.items[--todo.count];
        struct node next = node_at(nodes, index);

        nodes->items[index].is_low_word = true;
        for (uint32_t i = 0; !next.is_low_word && i < next.input_count; i++) {
            if (form_factor(nodes, &next, i))
                origin_add(nodes->context, &todo, node_input(nodes, &next, i).node);
        }
    }
    free(todo.items);
}

static bool has_same_value(struct nodes *nodes, uint32_t reg, uint32_t time, uint32_t other)
{
    return reg == SASS_NO_REGISTER ||
           write_before(nodes->writes, reg, time) == write_before(nodes->writes, reg, other);
}

static bool loads_word_before(struct nodes *nodes, const struct node *high,
                              const struct sass_instruction *low, uint32_t time)
{
    const struct sass_access *first = low->accesses;
    struct sass_instruction load;
    const struct sass_access *second = load.accesses;

    return low->access_count == 1 && !first->stores && first->size_bytes == WORD_BYTES &&
           origin_decode(nodes->context, tree_offset(nodes->tree, high->time), &load) &&
           low->form == load.form &&
           sass_get(low->bits, SASS_CONDITION) == sass_get(load.bits, SASS_CONDITION) &&
           first->offset + WORD_BYTES == second->offset + high->value &&
           first->bank == second->bank && first->base == second->base &&
           first->scale == second->scale && first->uniform_base == second->uniform_base &&
           has_same_value(nodes, first->base, time, high->time) &&
           has_same_value(nodes, first->uniform_base, time, high->time);
}

static bool moves_low_address(struct nodes *nodes, const struct node *high, uint32_t reg,
                              uint32_t time)
{
    struct node move = node_at(nodes, node_before(nodes, reg, time + 1));

    if (move.kind != NODE_SUM || move.input_count != 1 || move.has_rest)
        return false;

    struct node low = node_at(nodes, node_input(nodes, &move, 0).node);

    return low.kind == NODE_SYMBOL_LOW && low.space == high->space && low.value == high->value;
}

/* The halves may come from two instructions, as near each other as may be. */
static bool find_partner(struct nodes *nodes, const struct node *high, uint32_t *reg,
                         uint32_t *time)
{
    const struct tree *tree = nodes->tree;
    uint32_t block = tree->block_at[high->time];
    struct sass_instruction low;

    for (uint32_t i = 2; i < 2 * MAX_PARTNER_DISTANCE && origin_spend(nodes->context, 1); i++) {
        *time = i % 2 ? high->time + i / 2 : high->time - i / 2;
        if (*time <= tree->blocks[block].start || *time >= tree_end(tree, block) ||
            !origin_decode(nodes->context, tree_offset(tree, *time), &low))
            continue;
        *reg = registers_next(&low.writes, 0);
        if (*reg < SASS_P0 && (*reg < SASS_UR0) == (high->location < SASS_UR0) &&
            (high->kind == NODE_LOADED ? loads_word_before(nodes, high, &low, *time)
                                       : moves_low_address(nodes, high, *reg, *time)))
            return true;
    }
    return false;
}

static bool find_low_word(struct nodes *nodes, const struct node *high, uint32_t *reg,
                          uint32_t *time)
{
    *reg = high->location - 1;
    *time = high->time;
    if (high->kind == NODE_ARGUMENT || high->kind == NODE_RETURNED) {
        if (high->location % 2 == 0)
            return false;

        uint32_t low = node_before(nodes, *reg, high->time + 1);

        return nodes->items[low].is_low_word;
    }
    if (node_is_merge(high))
        return true;
    if (high->kind == NODE_LOADED && high->value)
        return high->value % PAIR_BYTES == WORD_BYTES;
    return find_partner(nodes, high, reg, time);
}

bool root_is_loaded_pair(struct nodes *nodes, uint32_t loaded)
{
    struct node high = nodes->items[loaded];
    uint32_t reg;
    uint32_t time;

    return find_low_word(nodes, &high, &reg, &time);
}

static bool has_either(const struct sass_set *set, const struct root_place *place)
{
    return sass_set_has(set, place->low) || sass_set_has(set, place->high);
}

/* A comparison takes nothing from the pair that could become an address. */
static bool disturbs(struct nodes *nodes, const struct root_place *place, uint32_t time,
                     const struct sass_instruction *instruction)
{
    const struct flow_site *call = write_call(nodes->tree, time);

    if (call) {
        struct sass_set written = flow_callee_writes(nodes->context->program, call);

        return has_either(&written, place) &&
               (call_effect_on(nodes->context, call, place->low) != CALL_KEEPS ||
                call_effect_on(nodes->context, call, place->high) != CALL_KEEPS);
    }
    return has_either(&instruction->writes, place) ||
           (has_either(&instruction->reads, place) &&
            (instruction->access_count || registers_next(&instruction->writes, 0) < SASS_P0));
}

/* The only successor that needs the pair, if nothing else leads there. Otherwise FLOW_NONE. */
static uint32_t next_block(const struct origin_context *context, uint32_t block,
                           const struct root_place *place)
{
    uint32_t found = FLOW_NONE;

    for (uint32_t i = 0; i < context->blocks[block].successor_count; i++) {
        uint32_t next = origin_successor(context, block, i);
        const struct sass_set *live =
            &context->program->live[context->function->first_block + next];

        if (!has_either(live, place))
            continue;
        if (found != FLOW_NONE || next == 0 || context->blocks[next].predecessor_count != 1 ||
            !sass_set_has(live, place->low) || !sass_set_has(live, place->high))
            return FLOW_NONE;
        found = next;
    }
    return found;
}

static void delay(struct nodes *nodes, uint32_t time, uint32_t condition, struct root_place *place)
{
    const struct tree *tree = nodes->tree;
    struct origin_context *context = nodes->context;
    uint32_t predicate = condition_predicate(condition);
    struct sass_instruction instruction;

    for (uint32_t i = 0; i < MAX_DELAY && origin_spend(context, 1); i++, time++) {
        if (time == tree_end(tree, tree->block_at[time])) {
            uint32_t next = next_block(context, tree->block_at[time], place);

            if (next == FLOW_NONE)
                return;
            time = tree->blocks[next].start + 1;
        }
        if (!origin_decode(context, tree_offset(tree, time), &instruction))
            return;
        if (!origin_is_sealed(context, tree_offset(tree, time)) &&
            (condition == SASS_PT || i == 0 || sass_set_has(&instruction.reads, predicate)))
            place->time = time;
        if (disturbs(nodes, place, time, &instruction) ||
            (condition != SASS_PT &&
             (sass_set_has(&instruction.writes, predicate) || write_call(tree, time))))
            return;
    }
}

/* Between the two halves, nothing may take the earlier. */
static bool is_undisturbed(struct nodes *nodes, uint32_t reg, uint32_t from, uint32_t until)
{
    const struct root_place half = {.low = reg, .high = reg};
    struct sass_instruction instruction;

    for (uint32_t time = from + 1; time <= until; time++) {
        if (!origin_decode(nodes->context, tree_offset(nodes->tree, time), &instruction) ||
            disturbs(nodes, &half, time, &instruction))
            return false;
    }
    return true;
}

bool root_find_place(struct nodes *nodes, uint32_t root, uint32_t condition,
                     struct root_place *place)
{
    struct node high = node_at(nodes, root);
    uint32_t low_time;

    *place = (struct root_place){.high = high.location};
    if (high.location >= SASS_P0 || !find_low_word(nodes, &high, &place->low, &low_time) ||
        !is_undisturbed(nodes, place->low, low_time, high.time) ||
        !is_undisturbed(nodes, place->high, high.time, low_time))
        return false;
    if (high.kind != NODE_ARGUMENT)
        delay(nodes, (low_time > high.time ? low_time : high.time) + 1, condition, place);
    else if (!nodes->context->blocks[0].predecessor_count)
        delay(nodes, nodes->tree->blocks[0].start + 1, condition, place);
    return place->time != 0;
}

bool root_stands_for_merge(struct nodes *nodes, uint32_t merge)
{
    uint32_t found[MAX_MERGED] = {merge};
    uint32_t count = 1;
    bool has_pair = false;

    for (uint32_t i = 0; i < count; i++) {
        struct node node = node_at(nodes, found[i]);

        if (node_is_merge(&node) && count + node.input_count <= MAX_MERGED) {
            for (uint32_t k = 0; k < node.input_count; k++)
                found[count++] = node_original(nodes, node_input(nodes, &node, k).node, true);
        } else if (node.kind == NODE_LOADED && node.value % PAIR_BYTES == WORD_BYTES) {
            has_pair |= node.location == nodes->items[merge].location;
        } else if (node.kind != NODE_UNDEFINED && (node.kind != NODE_NUMBER || node.value)) {
            return false;
        }
    }
    return has_pair;
}
