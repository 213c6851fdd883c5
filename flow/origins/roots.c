#include "flow/origins/roots.h"

#include "flow/origins/calls.h"
#include "flow/origins/pairs.h"
#include "flow/register_set.h"

enum {
    WORD_BYTES = 4,
    PAIR_BYTES = 8,
    MAX_MERGED = 32,
    MAX_DELAY = 256, /* instructions between a pointer and its capture */
};

static bool has_either(const struct sass_set *set, const struct root_place *place)
{
    return sass_set_has(set, place->low) || sass_set_has(set, place->high);
}

/* A comparison takes nothing from the pair that could become an address. */
static bool disturbs(struct nodes *nodes, const struct root_place *place, uint32_t time,
                     const struct sass_instruction *instruction)
{
    const struct flow_site *call = write_call(nodes->tree, time);

    if (call)
        return call_effect_on(nodes->context, call, place->low) > CALL_KEEPS ||
               call_effect_on(nodes->context, call, place->high) > CALL_KEEPS;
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
    if (high.location >= SASS_P0 || !pair_low_word(nodes, &high, &place->low, &low_time) ||
        !is_undisturbed(nodes, place->low, low_time, high.time) ||
        !is_undisturbed(nodes, place->high, high.time, low_time))
        return false;
    if (high.kind != NODE_ARGUMENT)
        delay(nodes, (low_time > high.time ? low_time : high.time) + 1, condition, place);
    else if (!nodes->context->blocks[0].predecessor_count)
        delay(nodes, nodes->tree->blocks[0].start + 1, condition, place);
    return place->time != 0;
}

static bool is_arrival(const struct node *node)
{
    if (node->kind == NODE_LOADED)
        return node->value % PAIR_BYTES == WORD_BYTES;
    return node->kind == NODE_ARGUMENT || node->kind == NODE_RETURNED;
}

/* Adds a node's original to a short list unless it is there. False if there is no room. */
static bool add_original(struct nodes *nodes, uint32_t node, uint32_t *found, uint32_t *count)
{
    uint32_t original = node_original(nodes, node, true);
    uint32_t i = 0;

    while (i < *count && found[i] != original)
        i++;
    if (i == *count && i < MAX_MERGED)
        found[(*count)++] = original;
    return i < MAX_MERGED && origin_spend(nodes->context, 1);
}

/*
 * Whether a high word is one that was loaded, passed or returned, and never added to. A pointer
 * cannot move without that. `loaded_here` says whether one such load wrote the node's own register.
 */
static bool is_unmoved(struct nodes *nodes, uint32_t high, bool *loaded_here)
{
    uint32_t found[MAX_MERGED];
    uint32_t count = 0;
    bool arrives = false;

    *loaded_here = false;
    add_original(nodes, high, found, &count);
    for (uint32_t i = 0; i < count; i++) {
        struct node node = node_at(nodes, found[i]);

        for (uint32_t k = 0; node_is_merge(&node) && k < node.input_count; k++) {
            if (!add_original(nodes, node_input(nodes, &node, k).node, found, &count))
                return false;
        }
        if (!node_is_merge(&node) && !is_arrival(&node) && node.kind != NODE_UNDEFINED &&
            (node.kind != NODE_NUMBER || node.value))
            return false;
        arrives |= is_arrival(&node);
        *loaded_here |= node.kind == NODE_LOADED && node.location == nodes->items[high].location;
    }
    return arrives;
}

bool root_stands_for_merge(struct nodes *nodes, uint32_t merge)
{
    struct node node = node_at(nodes, merge);
    bool loaded_here;

    return node.kind != NODE_SELECT && is_unmoved(nodes, merge, &loaded_here) &&
           (loaded_here || node.partner);
}

void root_renew_after_call(struct nodes *nodes, uint32_t index)
{
    struct node node = node_at(nodes, index);
    bool loaded_here;

    if (node.outlives_shadows && is_unmoved(nodes, index, &loaded_here)) {
        nodes->items[index].kind = NODE_RETURNED;
        nodes->items[index].input_count = 0;
    }
}
