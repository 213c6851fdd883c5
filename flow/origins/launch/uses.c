#include "flow/origins/launch/uses.h"

#include "flow/origins/launch/facts.h"

/* A block comes after its dominator in time. */
static void find_facts_of_blocks(struct facts *facts, uint64_t *of_blocks)
{
    const struct tree *tree = facts->nodes->tree;

    for (uint32_t time = tree_end(tree, 0) + 1; time < tree->duration;) {
        uint32_t block = tree->block_at[time];

        of_blocks[block] = of_blocks[tree->blocks[block].dominator] | facts_of_entry(facts, block);
        time = tree_end(tree, block) + 1;
    }
}

/* A shadow may take such a sum to any access. */
static void keep_captured(const struct sources *sources, uint64_t *needed)
{
    for (size_t i = 0; i < sources->inputs.count; i++)
        needed[sources->inputs.items[i]] = 0;
    for (size_t i = 0; i < sources->count; i++) {
        if (sources->items[i].kind == SOURCE_EITHER)
            needed[sources->items[i].other] = 0;
    }
}

void uses_find(struct sources *sources, const struct address *addresses, const uint32_t *found,
               size_t count, struct flow_origins *origins)
{
    struct facts facts = {.nodes = sources->forms->nodes};
    struct origin_context *context = facts.nodes->context;
    uint64_t *of_blocks = origin_array(context, context->function->block_count, sizeof(uint64_t));
    uint64_t *needed = origin_array(context, sources->count, sizeof(uint64_t));

    if (needed) {
        memset(needed, UINT8_MAX, sources->count * sizeof(uint64_t));
        keep_captured(sources, needed);
        find_facts_of_blocks(&facts, of_blocks);
    }
    for (size_t i = 0; needed && i < count; i++) {
        uint64_t *shared = &needed[sources->items[found[i]].likely];
        uint32_t time = addresses[i].time;

        if (*shared)
            *shared &=
                time ? of_blocks[facts.nodes->tree->block_at[time]] | facts_of_guard(&facts, time)
                     : 0;
    }
    for (size_t i = 0; needed && i < count; i++) {
        struct flow_sum *sum = &origins->pointers[addresses[i].pointer].sum;

        if (sum->count)
            sum->condition = facts_condition(&facts, needed[sources->items[found[i]].likely]);
    }
    free(of_blocks);
    free(needed);
}
