/* Dominators are found as in Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm". */
#include "flow/origins/tree.h"

struct ordering {
    uint32_t *blocks; /* that a path reaches, each after all that it leads to except by a loop */
    uint32_t *ranks;  /* of each block: its place there, plus 1 */
    uint32_t count;
};

static void order_blocks(struct origin_context *context, struct ordering *order)
{
    uint32_t *path = origin_array(context, context->function->block_count, sizeof(*path));
    uint32_t *tried = origin_array(context, context->function->block_count, sizeof(*tried));

    order->ranks[0] = FLOW_NONE;
    for (uint32_t depth = tried ? 1 : 0; depth > 0;) {
        uint32_t block = path[depth - 1];

        if (tried[block] == context->blocks[block].successor_count) {
            order->blocks[order->count++] = block;
            order->ranks[block] = order->count;
            depth--;
            continue;
        }

        uint32_t next = origin_successor(context, block, tried[block]++);

        if (!order->ranks[next]) {
            order->ranks[next] = FLOW_NONE;
            path[depth++] = next;
        }
    }
    free(path);
    free(tried);
}

static uint32_t common_dominator(const struct tree *tree, const uint32_t *ranks, uint32_t left,
                                 uint32_t right)
{
    uint64_t steps = 1;

    for (; left != right; steps++) {
        if (ranks[left] < ranks[right])
            left = tree->blocks[left].dominator;
        else
            right = tree->blocks[right].dominator;
    }
    origin_spend(tree->context, steps);
    return left;
}

static bool improve_dominators(struct tree *tree, const struct ordering *order)
{
    struct origin_context *context = tree->context;
    bool changed = false;

    for (uint32_t i = order->count - 1; i-- > 0;) {
        uint32_t block = order->blocks[i];
        uint32_t found = FLOW_NONE;

        for (uint32_t k = 0; k < context->blocks[block].predecessor_count && !context->failed;
             k++) {
            uint32_t from = origin_predecessor(context, block, k);

            if (from == 0 || tree->blocks[from].dominator != FLOW_NONE)
                found =
                    found == FLOW_NONE ? from : common_dominator(tree, order->ranks, found, from);
        }
        changed |= found != tree->blocks[block].dominator;
        tree->blocks[block].dominator = found;
    }
    return changed && !context->failed;
}

static uint32_t ticks_of(const struct flow_block *block)
{
    return (block->end - block->start) / SASS_INSN_BYTES + 2;
}

/* `until` first holds the length of a block's subtree, and then the next free time in it. */
static void set_clock(struct tree *tree, const struct ordering *order)
{
    const struct flow_block *code = tree->context->blocks;

    for (uint32_t i = 0; i < order->count; i++) {
        struct tree_block *block = &tree->blocks[order->blocks[i]];

        block->until += ticks_of(&code[order->blocks[i]]);
        if (block->dominator != FLOW_NONE)
            tree->blocks[block->dominator].until += block->until;
    }
    tree->duration = 1 + tree->blocks[0].until;
    tree->block_at = origin_array(tree->context, tree->duration, sizeof(*tree->block_at));
    for (uint32_t i = order->count; tree->block_at && i-- > 0;) {
        uint32_t index = order->blocks[i];
        struct tree_block *block = &tree->blocks[index];

        block->start = index == 0 ? 1 : tree->blocks[block->dominator].until;
        if (index != 0)
            tree->blocks[block->dominator].until += block->until;
        block->until = block->start + ticks_of(&code[index]);
        for (uint32_t time = block->start; time < block->until; time++)
            tree->block_at[time] = index;
    }
}

static void add_to_frontiers(struct tree *tree, uint32_t join, uint32_t from)
{
    while (from != tree->blocks[join].dominator) {
        struct tree_block *block = &tree->blocks[from];

        if (block->frontier != FLOW_NONE && tree->links[block->frontier].block == join)
            return;

        struct tree_link *link = ORIGIN_PUSH(tree->context, tree->links, tree->link_count);

        if (!link)
            return;
        *link = (struct tree_link){join, block->frontier};
        block->frontier = (uint32_t)tree->link_count - 1;
        from = block->dominator;
    }
}

static void find_frontiers(struct tree *tree, const struct ordering *order)
{
    for (uint32_t i = 0; i < order->count && !tree->context->failed; i++) {
        uint32_t join = order->blocks[i];

        for (uint32_t k = 0; k < tree->context->blocks[join].predecessor_count; k++) {
            uint32_t from = origin_predecessor(tree->context, join, k);

            if (order->ranks[from])
                add_to_frontiers(tree, join, from);
        }
    }
}

bool tree_build(struct origin_context *context, struct tree *tree)
{
    uint32_t count = context->function->block_count;
    struct ordering order = {
        .blocks = origin_array(context, count, sizeof(*order.blocks)),
        .ranks = origin_array(context, count, sizeof(*order.ranks)),
    };

    *tree = (struct tree){
        .context = context,
        .blocks = origin_array(context, count, sizeof(*tree->blocks)),
    };
    if (tree->blocks)
        order_blocks(context, &order);
    if (tree->blocks && !context->failed) {
        for (uint32_t i = 0; i < count; i++)
            tree->blocks[i] = (struct tree_block){.dominator = FLOW_NONE, .frontier = FLOW_NONE};
        for (bool changed = true; changed;)
            changed = improve_dominators(tree, &order);
        if (!context->failed)
            set_clock(tree, &order);
        find_frontiers(tree, &order);
    }
    free(order.blocks);
    free(order.ranks);
    return !context->failed;
}

void tree_free(struct tree *tree)
{
    free(tree->blocks);
    free(tree->links);
    free(tree->block_at);
}
