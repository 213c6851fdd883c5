#include "flow/origins/plan.h"

#include "flow/origins/launch/guesses.h"
#include "flow/origins/roots.h"

uint32_t plan_add_holder(struct plan *plan, uint32_t source)
{
    struct steps *steps = &plan->steps;
    struct holder *holder = ORIGIN_PUSH(plan->context, steps->holders, steps->holder_count);

    if (!holder)
        return BROKEN_HOLDER;
    holder->source = source;
    return (uint32_t)steps->holder_count - 1;
}

uint32_t plan_holder_for(struct plan *plan, uint32_t source)
{
    if (!plan->holder_of[source] && plan->steps.holder_count < STEPS_MAX_HOLDERS)
        plan->holder_of[source] = plan_add_holder(plan, source);
    return plan->holder_of[source];
}

void plan_add_step(struct plan *plan, struct step step)
{
    struct step *added = ORIGIN_PUSH(plan->context, plan->steps.items, plan->steps.count);

    step.ordinal = (uint32_t)plan->steps.count;
    if (!added)
        return;
    *added = step;
    if (step.to == FLOW_NONE)
        return;

    struct holder *holder = &plan->steps.holders[step.to];

    holder->broken |= origin_is_sealed(plan->context, tree_offset(plan->tree, step.time));
    if (source_varies(&plan->sources->items[holder->source]))
        holder->moment = step_moment(&step);
}

struct flow_capture plan_fixed_capture(const struct source *source)
{
    struct flow_capture capture = CAPTURE_OF_NOTHING;

    if (source->kind == SOURCE_SUM) {
        capture.kind = FLOW_CAPTURE_SUM;
        capture.sum = source->sum;
    } else if (source->kind == SOURCE_BANK) {
        capture.kind = FLOW_CAPTURE_BANK;
        capture.low = source->which % (1U << TERM_BANK_SHIFT);
        capture.high = source->which >> TERM_BANK_SHIFT;
    }
    return capture;
}

static struct flow_capture register_capture(const struct root_place *place)
{
    return (struct flow_capture){.condition = SASS_PT,
                                 .kind = FLOW_CAPTURE_REGISTERS,
                                 .low = place->low,
                                 .high = place->high};
}

/* `step` has its place and its target. */
static struct step filled_from(struct plan *plan, struct step step, uint32_t source)
{
    step.from = FLOW_NONE;
    step.capture = plan_fixed_capture(&plan->sources->items[source]);
    if (source_varies(&plan->sources->items[source])) {
        step.from = plan_holder_for(plan, source);
        step.capture.kind = FLOW_CAPTURE_SHADOW;
    }
    return step;
}

static struct step under(struct step step, uint32_t condition)
{
    step.capture.condition = condition & (SASS_PT | SASS_NOT);
    step.capture.uniform_condition = condition & CONDITION_UNIFORM;
    return step;
}

static struct step if_empty(struct step step)
{
    step.capture.if_empty = true;
    return step;
}

static bool fill_root(struct plan *plan, uint32_t holder, uint32_t root)
{
    struct root_place place;

    if (!root_find_place(plan->nodes, root, SASS_PT, &place))
        return false;

    struct step step = {place.time, PHASE_ROOT, 0, FLOW_NONE, holder, register_capture(&place)};

    guess_at_root(plan->nodes, root, &step.capture);
    plan_add_step(plan, step);
    return true;
}

static bool fill_choice(struct plan *plan, uint32_t holder, const struct source *merge,
                        const struct node *node)
{
    const struct source *sources = plan->sources->items;
    uint32_t taken = source_input(plan->sources, merge, 0);
    uint32_t other = source_input(plan->sources, merge, 1);
    struct step step = {.time = node->time,
                        .phase = node->kind == NODE_SELECT ? PHASE_SELECT : PHASE_GUARD,
                        .to = holder};
    struct root_place place;

    if (node->condition & CONDITION_UNUSABLE)
        return false;
    if ((node->condition & SASS_PT) == SASS_PT) {
        plan_add_step(plan, filled_from(plan, step, node->condition & SASS_NOT ? other : taken));
    } else if (sources[taken].kind == SOURCE_ROOT &&
               plan->nodes->items[sources[taken].which].time == node->time) {
        if (!root_find_place(plan->nodes, sources[taken].which, node->condition, &place))
            return false;
        step =
            (struct step){place.time, PHASE_LOAD, 0, FLOW_NONE, holder, register_capture(&place)};
        plan_add_step(plan, filled_from(plan, step, other));
        plan_add_step(plan, under(step, node->condition));
    } else if (source_varies(&sources[other]) || !source_varies(&sources[taken])) {
        plan_add_step(plan, filled_from(plan, step, other));
        plan_add_step(plan, under(filled_from(plan, step, taken), node->condition));
    } else { /* the copy that always runs is the one that may turn out not to be needed */
        plan_add_step(plan, filled_from(plan, step, taken));
        plan_add_step(plan, under(filled_from(plan, step, other), node->condition ^ SASS_NOT));
    }
    return true;
}

static bool loads_at(const struct plan *plan, uint32_t source, uint32_t location, uint32_t time)
{
    const struct source *root = &plan->sources->items[source];
    const struct node *load =
        &plan->nodes->items[root->kind == SOURCE_ROOT ? root->which : NODE_UNKNOWN];

    return load->kind == NODE_LOADED && load->value && load->location == location &&
           load->time == time;
}

/*
 * Nothing can follow a load that ends a predecessor. That leaves the holder empty instead, and
 * returns true.
 */
static bool fill_edge(struct plan *plan, struct step edge, uint32_t input, uint32_t location)
{
    const struct source *source = &plan->sources->items[input];
    const struct node *node =
        &plan->nodes->items[source->kind == SOURCE_MERGE ? source->which : NODE_UNKNOWN];
    bool is_late = loads_at(plan, input, location, edge.time);

    if (node->kind == NODE_GUARDED && !(node->condition & CONDITION_UNUSABLE) &&
        loads_at(plan, source_input(plan->sources, source, 0), location, edge.time)) {
        plan_add_step(plan, filled_from(plan, edge, source_input(plan->sources, source, 1)));
        plan_add_step(plan, under(filled_from(plan, edge, SOURCE_NULL), node->condition));
        return true;
    }
    plan_add_step(plan, filled_from(plan, edge, is_late ? SOURCE_NULL : input));
    return is_late;
}

static bool fill_join(struct plan *plan, uint32_t holder, const struct source *merge,
                      const struct node *node)
{
    const struct tree *tree = plan->tree;
    uint32_t block = tree->block_at[node->time];
    uint32_t incoming = plan_add_holder(plan, SOURCE_LOST);
    struct step copy = {node->time + 1, PHASE_JOIN, 0, incoming, holder, CAPTURE_OF_NOTHING};
    struct root_place place;
    bool has_late_load = false;

    for (uint32_t i = 0; block != 0 && i < node->input_count; i++) {
        uint32_t from = origin_predecessor(plan->context, block, i);
        uint32_t last = tree_end(tree, from) - 1;

        if (!tree->blocks[from].start)
            continue;
        if (plan_epoch_at(plan, last) != plan_epoch_at(plan, last + 1))
            return false;
        has_late_load |=
            fill_edge(plan, (struct step){.time = last, .phase = PHASE_EDGE, .to = incoming},
                      source_input(plan->sources, merge, i), node->location);
    }
    copy.capture.kind = FLOW_CAPTURE_SHADOW;
    plan_add_step(plan, copy);
    if (!has_late_load)
        return block != 0;
    if (!root_find_place(plan->nodes, merge->which, SASS_PT, &place) ||
        plan_epoch_at(plan, place.time) != plan_epoch_at(plan, copy.time))
        return false;
    plan_add_step(plan, if_empty((struct step){place.time, PHASE_ROOT, 0, FLOW_NONE, holder,
                                               register_capture(&place)}));
    return true;
}

/* An offset that is captured as a pointer leaves its holder empty, or without an object. */
bool plan_fill_either(struct plan *plan, uint32_t holder, const struct source *either)
{
    const uint32_t parts[] = {plan->sources->items[either->which].only,
                              plan->sources->items[either->other].only};
    const uint64_t moments[] = {plan->steps.holders[plan->holder_of[parts[0]]].moment,
                                plan->steps.holders[plan->holder_of[parts[1]]].moment};
    uint64_t later = moments[0] > moments[1] ? moments[0] : moments[1];
    struct step step = {
        .time = (uint32_t)(later / PHASE_COUNT), .phase = later % PHASE_COUNT, .to = holder};
    size_t first = moments[0] ? 0 : 1; /* something fixed is never empty */

    if (!later || parts[0] == SOURCE_LOST || parts[1] == SOURCE_LOST)
        return false;
    plan_add_step(plan, filled_from(plan, step, parts[first]));
    step = if_empty(filled_from(plan, step, parts[1 - first]));
    step.capture.or_unknown = plan->sources->items[parts[first]].kind != SOURCE_ROOT;
    plan_add_step(plan, step);
    return true;
}

/* The first instruction of an epoch that may have a capture, or 0. */
static uint32_t start_of_epoch(const struct plan *plan, const struct write *write)
{
    const struct tree *tree = plan->tree;
    uint32_t block = tree->block_at[write->time];
    uint32_t time = write->kind == WRITE_ENTRY ? tree->blocks[0].start + 1 : write->time + 1;

    if (time == tree_end(tree, block)) {
        if (++block == plan->context->function->block_count || !tree->blocks[block].start)
            return 0;
        time = tree->blocks[block].start + 1;
    }
    for (; time < tree_end(tree, block); time++) {
        if (!origin_is_sealed(plan->context, tree_offset(tree, time)))
            return time;
    }
    return 0;
}

void plan_fill_epochs(struct plan *plan, uint32_t holder, struct flow_capture capture,
                      uint32_t time)
{
    struct writes *writes = plan->nodes->writes;
    struct step step = {.phase = PHASE_ROOT, .from = FLOW_NONE, .to = holder, .capture = capture};

    origin_add(plan->context, &plan->epochs, plan_epoch_at(plan, time));
    while (plan->epochs.count && origin_spend(plan->context, 1)) {
        uint32_t index = plan->epochs.items[--plan->epochs.count];
        struct write write = writes->items[index];
        uint32_t block = plan->tree->block_at[write.time];

        if (write.node == holder)
            continue;
        writes->items[index].node = holder;
        if (write.kind != WRITE_JOIN) {
            step.time = start_of_epoch(plan, &write);
            plan->steps.holders[holder].broken |= !step.time;
            if (step.time)
                plan_add_step(plan, step);
            continue;
        }
        if (block == 0)
            origin_add(plan->context, &plan->epochs, plan_epoch_at(plan, 0));
        for (uint32_t i = 0; i < plan->context->blocks[block].predecessor_count; i++) {
            uint32_t from = origin_predecessor(plan->context, block, i);

            if (plan->tree->blocks[from].start)
                origin_add(plan->context, &plan->epochs,
                           plan_epoch_at(plan, tree_end(plan->tree, from)));
        }
    }
}

bool plan_fill(struct plan *plan, uint32_t holder, const struct source *source)
{
    if (source->kind == SOURCE_EITHER) {
        plan_holder_for(plan, plan->sources->items[source->which].only);
        plan_holder_for(plan, plan->sources->items[source->other].only);
        return true;
    }

    struct node node = node_at(plan->nodes, source->which);

    if (source->kind == SOURCE_ROOT)
        return fill_root(plan, holder, source->which);
    if (!source->sum.count && root_stands_for_merge(plan->nodes, source->which) &&
        fill_root(plan, holder, source->which))
        return true;
    return node.kind == NODE_JOIN ? fill_join(plan, holder, source, &node)
                                  : fill_choice(plan, holder, source, &node);
}
