/* A function's dominator tree, and a clock that runs through it. */
#ifndef WARPGUARD_FLOW_ORIGINS_TREE_H
#define WARPGUARD_FLOW_ORIGINS_TREE_H

#include "flow/origins/context.h"

/*
 * A block takes one tick for its start, one for each instruction and one for its end. The blocks
 * that it dominates come next. Time 0 is before the entry.
 */
struct tree_block {
    uint32_t dominator; /* FLOW_NONE for the entry, and for a block that no path reaches */
    uint32_t start;     /* 0 if no path reaches it */
    uint32_t until;     /* the first time that it does not dominate */
    uint32_t frontier;  /* the first link of its dominance frontier, or FLOW_NONE */
};

struct tree_link {
    uint32_t block;
    uint32_t next;
};

struct tree {
    struct origin_context *context;
    struct tree_block *blocks;
    struct tree_link *links;
    size_t link_count;
    uint32_t *block_at; /* for each time */
    uint32_t duration;
};

/* The caller frees the tree, after a failure too. */
MUST_CHECK bool tree_build(struct origin_context *context, struct tree *tree);
void tree_free(struct tree *tree);

/* `offset` may be the block's end. */
static inline uint32_t tree_time(const struct tree *tree, uint32_t block, uint32_t offset)
{
    return tree->blocks[block].start + 1 +
           (offset - tree->context->blocks[block].start) / SASS_INSN_BYTES;
}

static inline uint32_t tree_end(const struct tree *tree, uint32_t block)
{
    return tree_time(tree, block, tree->context->blocks[block].end);
}

static inline uint32_t tree_offset(const struct tree *tree, uint32_t time)
{
    uint32_t block = tree->block_at[time];

    return tree->context->blocks[block].start +
           (time - tree->blocks[block].start - 1) * SASS_INSN_BYTES;
}

/* Whether every path to the time `later` passes `earlier`. */
static inline bool tree_dominates(const struct tree *tree, uint32_t earlier, uint32_t later)
{
    return earlier <= later && later < tree->blocks[tree->block_at[earlier]].until;
}

#endif
