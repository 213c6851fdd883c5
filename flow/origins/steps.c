/* A colouring as in Chaitin's "Register allocation and spilling via graph coloring". */
#include "flow/origins/steps.h"

#include <string.h>

#include "flow/solver.h"

/* Each table has rows of `words` words, with a bit for each holder. */
struct colouring {
    struct steps *steps;
    size_t words;
    uint32_t *first_step; /* of each block; its steps go on while they are in it */
    uint64_t *live;       /* at each block's start, and one more row to work in */
    uint64_t *members;    /* of each holder's class, and then of each shadow */
    uint64_t *rivals;     /* likewise: what is live where a member is filled */
};

static uint64_t *row(const struct colouring *colouring, uint64_t *table, size_t index)
{
    return table + index * colouring->words;
}

static void put(uint64_t *bits, uint32_t holder, bool value)
{
    uint64_t bit = UINT64_C(1) << holder % 64;

    if (holder != FLOW_NONE)
        bits[holder / 64] = value ? bits[holder / 64] | bit : bits[holder / 64] & ~bit;
}

static void unite(const struct colouring *colouring, uint64_t *bits, const uint64_t *added)
{
    for (size_t i = 0; i < colouring->words; i++)
        bits[i] |= added[i];
}

static void pass_step(struct colouring *colouring, const struct step *step, uint64_t *live)
{
    bool certain = step->capture.condition == SASS_PT && !step->capture.if_empty;
    bool stays = step->to != FLOW_NONE && !certain;

    /* A copy and its original may share a shadow, since they have the same object. */
    put(live, step->to, false);
    put(live, certain ? step->from : FLOW_NONE, false);
    if (step->to != FLOW_NONE)
        unite(colouring, row(colouring, colouring->rivals, step->to), live);
    put(live, stays ? step->to : FLOW_NONE, true);
    put(live, step->from, true);
}

static bool pass_block(void *data, uint32_t index, struct flow_solver *solver)
{
    struct colouring *colouring = data;
    const struct steps *steps = colouring->steps;
    const struct origin_context *context = steps->tree->context;
    uint32_t block = index - context->function->first_block;
    uint64_t *live = row(colouring, colouring->live, context->function->block_count);
    size_t bytes = colouring->words * sizeof(*live);
    uint32_t first = colouring->first_step[block];
    uint32_t end = first;

    memset(live, 0, bytes);
    for (uint32_t i = 0; i < context->blocks[block].successor_count; i++)
        unite(colouring, live,
              row(colouring, colouring->live, origin_successor(context, block, i)));
    while (end < steps->count && steps->tree->block_at[steps->items[end].time] == block)
        end++;
    flow_charge(solver, (end - first + context->blocks[block].successor_count) *
                            (1 + colouring->words / 8));
    while (end > first)
        pass_step(colouring, &steps->items[--end], live);
    if (memcmp(live, row(colouring, colouring->live, block), bytes) == 0)
        return true;
    memcpy(row(colouring, colouring->live, block), live, bytes);
    for (uint32_t i = 0; i < context->blocks[block].predecessor_count; i++)
        flow_wake(solver, context->function->first_block + origin_predecessor(context, block, i));
    return true;
}

static bool join_rows(struct colouring *colouring, size_t into, size_t from)
{
    uint64_t *members = row(colouring, colouring->members, into);
    uint64_t *rivals = row(colouring, colouring->rivals, into);
    const uint64_t *other_members = row(colouring, colouring->members, from);
    const uint64_t *other_rivals = row(colouring, colouring->rivals, from);

    for (size_t i = 0; i < colouring->words; i++) {
        if ((members[i] & other_rivals[i]) | (rivals[i] & other_members[i]))
            return false;
    }
    unite(colouring, members, other_members);
    unite(colouring, rivals, other_rivals);
    return true;
}

static void colour(struct colouring *colouring, uint32_t *classes, uint32_t limit)
{
    struct steps *steps = colouring->steps;

    for (uint32_t i = 0; i < steps->holder_count; i++) {
        classes[i] = i;
        put(row(colouring, colouring->members, i), i, true);
    }
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];

        if (step->from == FLOW_NONE || step->to == FLOW_NONE)
            continue;

        uint32_t from = flow_set_find(classes, step->from);
        uint32_t to = flow_set_find(classes, step->to);

        if (from != to && join_rows(colouring, to, from))
            classes[from] = to;
    }
    for (uint32_t i = 0; i < steps->holder_count; i++) {
        struct holder *holder = &steps->holders[i];

        while (classes[i] == i && holder->shadow < limit &&
               !join_rows(colouring, steps->holder_count + holder->shadow, i))
            holder->shadow++;
    }
    for (uint32_t i = 0; i < steps->holder_count; i++) {
        steps->holders[i].shadow = steps->holders[flow_set_find(classes, i)].shadow;
        steps->holders[i].broken |= steps->holders[i].shadow == limit;
    }
}

void steps_assign_shadows(struct steps *steps, uint32_t limit)
{
    struct origin_context *context = steps->tree->context;
    size_t blocks = context->function->block_count;
    size_t rows = steps->holder_count + limit;
    size_t words = steps->holder_count / 64 + 1;

    if (!origin_spend(context, (blocks + 2 * rows + steps->count) * (1 + words / 4)))
        return;

    struct colouring colouring = {
        .steps = steps,
        .words = words,
        .first_step = origin_array(context, blocks, sizeof(uint32_t)),
        .live = origin_array(context, (blocks + 1) * words, sizeof(uint64_t)),
        .members = origin_array(context, rows * words, sizeof(uint64_t)),
        .rivals = origin_array(context, rows * words, sizeof(uint64_t)),
    };
    uint32_t *classes = origin_array(context, steps->holder_count, sizeof(*classes));
    const struct flow_problem problem = {
        .first_block = context->function->first_block,
        .block_count = context->function->block_count,
        .backward = true,
        .step = pass_block,
        .context = &colouring,
    };

    for (uint32_t i = (uint32_t)steps->count; classes && i-- > 0;)
        colouring.first_step[steps->tree->block_at[steps->items[i].time]] = i;
    context->failed = context->failed || !flow_solve(context->program, &problem, context->error);
    if (classes && !context->failed)
        colour(&colouring, classes, limit);
    free(classes);
    free(colouring.first_step);
    free(colouring.live);
    free(colouring.members);
    free(colouring.rivals);
}
