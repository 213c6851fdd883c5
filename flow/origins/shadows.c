/*
 * Each root and each merge has a holder. A join has a second, which its predecessors fill. A holder
 * that cannot be kept is broken, and the accesses that depend on it get lenient shadows.
 */
#include "flow/origins/shadows.h"

#include "flow/origins/roots.h"
#include "flow/origins/steps.h"

enum {
    MAX_LENIENT = 4,
    BROKEN_HOLDER = 0,
};

struct plan {
    struct origin_context *context;
    const struct tree *tree;
    struct nodes *nodes;
    struct sources *sources;
    struct steps steps;
    uint32_t *holder_of; /* each source, or 0 */
    struct flow_list epochs; /* room to work in */
};

static const struct flow_capture nothing = {.condition = SASS_PT, .kind = FLOW_CAPTURE_NOTHING};

static uint32_t add_holder(struct plan *plan, uint32_t source)
{
    struct steps *steps = &plan->steps;
    struct holder *holder = ORIGIN_PUSH(plan->context, steps->holders, steps->holder_count);

    if (!holder)
        return BROKEN_HOLDER;
    holder->source = source;
    return (uint32_t)steps->holder_count - 1;
}

static uint32_t holder_for(struct plan *plan, uint32_t source)
{
    if (!plan->holder_of[source] && plan->steps.holder_count < STEPS_MAX_HOLDERS)
        plan->holder_of[source] = add_holder(plan, source);
    return plan->holder_of[source];
}

static void add_step(struct plan *plan, struct step step)
{
    struct step *added = ORIGIN_PUSH(plan->context, plan->steps.items, plan->steps.count);

    step.ordinal = (uint32_t)plan->steps.count;
    if (!added)
        return;
    *added = step;
    if (step.to != FLOW_NONE)
        plan->steps.holders[step.to].broken |=
            origin_is_sealed(plan->context, tree_offset(plan->tree, step.time));
}

static uint32_t epoch_at(struct plan *plan, uint32_t time)
{
    return write_before(plan->nodes->writes, LOCATION_EPOCH, time);
}

static bool is_held(const struct source *source)
{
    return source->kind == SOURCE_ROOT || source->kind == SOURCE_MERGE;
}

/* Of a source that is the same throughout the kernel. */
static struct flow_capture fixed_capture(const struct source *source)
{
    struct flow_capture capture = nothing;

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
    step.capture = fixed_capture(&plan->sources->items[source]);
    if (is_held(&plan->sources->items[source])) {
        step.from = holder_for(plan, source);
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

static bool fill_root(struct plan *plan, uint32_t holder, uint32_t root)
{
    struct root_place place;

    if (!root_find_place(plan->nodes, root, SASS_PT, &place))
        return false;
    plan->steps.holders[holder].time = place.time;
    add_step(plan, (struct step){place.time, PHASE_ROOT, 0, FLOW_NONE, holder,
                                 register_capture(&place)});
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
        add_step(plan, filled_from(plan, step, node->condition & SASS_NOT ? other : taken));
    } else if (sources[taken].kind == SOURCE_ROOT &&
               plan->nodes->items[sources[taken].which].time == node->time) {
        if (!root_find_place(plan->nodes, sources[taken].which, node->condition, &place))
            return false;
        step = (struct step){place.time, PHASE_LOAD, 0, FLOW_NONE, holder, register_capture(&place)};
        add_step(plan, filled_from(plan, step, other));
        add_step(plan, under(step, node->condition));
    } else if (is_held(&sources[other]) || !is_held(&sources[taken])) {
        add_step(plan, filled_from(plan, step, other));
        add_step(plan, under(filled_from(plan, step, taken), node->condition));
    } else { /* the copy that always runs is the one that may turn out not to be needed */
        add_step(plan, filled_from(plan, step, taken));
        add_step(plan, under(filled_from(plan, step, other), node->condition ^ SASS_NOT));
    }
    plan->steps.holders[holder].time = step.time;
    return true;
}

static bool fill_join(struct plan *plan, uint32_t holder, const struct source *merge,
                      const struct node *node)
{
    const struct tree *tree = plan->tree;
    uint32_t block = tree->block_at[node->time];
    uint32_t incoming = add_holder(plan, SOURCE_LOST);
    struct step copy = {node->time + 1, PHASE_JOIN, 0, incoming, holder, nothing};

    for (uint32_t i = 0; block != 0 && i < node->input_count; i++) {
        uint32_t from = origin_predecessor(plan->context, block, i);
        uint32_t last = tree_end(tree, from) - 1;

        if (!tree->blocks[from].start)
            continue;
        if (epoch_at(plan, last) != epoch_at(plan, last + 1))
            return false;
        add_step(plan,
                 filled_from(plan, (struct step){.time = last, .phase = PHASE_EDGE, .to = incoming},
                             source_input(plan->sources, merge, i)));
    }
    copy.capture.kind = FLOW_CAPTURE_SHADOW;
    add_step(plan, copy);
    plan->steps.holders[holder].time = copy.time;
    return block != 0;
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

/*
 * Captures something fixed at the start of each epoch that reaches `time`. All the uses of one
 * holder must come in a row, since an epoch remembers only the last holder that it has filled.
 */
static void fill_epochs(struct plan *plan, uint32_t holder, struct flow_capture capture,
                        uint32_t time)
{
    struct writes *writes = plan->nodes->writes;
    struct step step = {.phase = PHASE_ROOT, .from = FLOW_NONE, .to = holder, .capture = capture};

    origin_add(plan->context, &plan->epochs, epoch_at(plan, time));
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
                add_step(plan, step);
            continue;
        }
        if (block == 0)
            origin_add(plan->context, &plan->epochs, epoch_at(plan, 0));
        for (uint32_t i = 0; i < plan->context->blocks[block].predecessor_count; i++) {
            uint32_t from = origin_predecessor(plan->context, block, i);

            if (plan->tree->blocks[from].start)
                origin_add(plan->context, &plan->epochs, epoch_at(plan, tree_end(plan->tree, from)));
        }
    }
}

/* `chosen` has the holder of each use. */
static void fill_throughout(struct plan *plan, uint32_t holder, struct flow_capture capture,
                            const struct shadow_use *uses, const uint32_t *chosen, size_t count)
{
    for (size_t i = 0; i < count && origin_spend(plan->context, i % 16 == 0); i++) {
        if (chosen[i] == holder && uses[i].time)
            fill_epochs(plan, holder, capture, uses[i].time);
    }
}

static bool fill(struct plan *plan, uint32_t holder, const struct source *source)
{
    struct node node = node_at(plan->nodes, source->which);

    if (source->kind == SOURCE_ROOT)
        return fill_root(plan, holder, source->which);
    if (!source->sum.count && root_stands_for_merge(plan->nodes, source->which) &&
        fill_root(plan, holder, source->which))
        return true;
    return node.kind == NODE_JOIN ? fill_join(plan, holder, source, &node)
                                  : fill_choice(plan, holder, source, &node);
}

/* Whether what is read has been filled, and has not been lost since. */
static bool is_intact(struct plan *plan, uint32_t index, uint32_t time)
{
    const struct holder *holder = &plan->steps.holders[index];

    return !holder->time || (tree_dominates(plan->tree, holder->time, time) &&
                             epoch_at(plan, holder->time) == epoch_at(plan, time));
}

/* Breaks what is filled from something broken, and drops the steps that no access then needs. */
static void prune(struct plan *plan)
{
    struct steps *steps = &plan->steps;
    struct holder *holders = steps->holders;
    size_t kept = 0;

    for (bool changed = true; changed && origin_spend(plan->context, steps->count);) {
        changed = false;
        for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
            if (step->from != FLOW_NONE && step->to != FLOW_NONE && !holders[step->to].broken &&
                holders[step->from].broken)
                changed = holders[step->to].broken = true;
        }
    }
    for (size_t i = 0; i < steps->holder_count; i++)
        holders[i].needed = false;
    for (bool changed = true; changed && origin_spend(plan->context, steps->count);) {
        changed = false;
        for (size_t i = steps->count; i-- > 0;) {
            const struct step *step = &steps->items[i];

            if (step->from != FLOW_NONE && !holders[step->from].needed &&
                !holders[step->from].broken && (step->to == FLOW_NONE || holders[step->to].needed))
                changed = holders[step->from].needed = true;
        }
    }
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];

        if (holders[step->to != FLOW_NONE ? step->to : step->from].needed)
            steps->items[kept++] = *step;
    }
    steps->count = kept;
}

static int compare_steps(const void *left_step, const void *right_step)
{
    const struct step *left = left_step;
    const struct step *right = right_step;

    if (left->time != right->time)
        return COMPARE(left->time, right->time);
    return left->phase != right->phase ? COMPARE(left->phase, right->phase)
                                       : COMPARE(left->ordinal, right->ordinal);
}

static void plan_strict(struct plan *plan, const struct shadow_use *uses, uint32_t *chosen,
                        size_t count)
{
    struct steps *steps = &plan->steps;

    for (size_t i = 0; i < count; i++) {
        if (uses[i].time && plan->sources->items[uses[i].source].kind >= SOURCE_BANK)
            chosen[i] = holder_for(plan, uses[i].source);
    }
    for (uint32_t i = 1; i < steps->holder_count && !plan->context->failed; i++) {
        const struct source *source = &plan->sources->items[steps->holders[i].source];

        if (source->kind == SOURCE_BANK)
            fill_throughout(plan, i, fixed_capture(source), uses, chosen, count);
        else if (is_held(source) && !fill(plan, i, source))
            steps->holders[i].broken = true;
    }
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];

        if (step->from != FLOW_NONE && !is_intact(plan, step->from, step->time))
            steps->holders[step->to].broken = true;
    }
    for (size_t i = 0; i < count; i++) {
        if (chosen[i] && is_intact(plan, chosen[i], uses[i].time))
            add_step(plan, (struct step){uses[i].time, PHASE_ACCESS, 0, chosen[i], FLOW_NONE, nothing});
        else
            chosen[i] = BROKEN_HOLDER;
    }
    ARRAY_SORT(steps->items, steps->count, compare_steps);
    prune(plan);
    if (steps->count)
        steps_assign_shadows(steps, FLOW_MAX_SHADOWS - MAX_LENIENT);
    prune(plan);
}

/* Accesses that seem to have different objects take turns with a few shadows. */
static void plan_lenient(struct plan *plan, const struct shadow_use *uses, uint32_t *chosen,
                         size_t count, uint32_t first_shadow)
{
    struct steps *steps = &plan->steps;
    uint32_t first = (uint32_t)steps->holder_count;
    uint32_t kins[MAX_LENIENT];
    uint32_t turns = 0;

    for (size_t i = 0; i < count && !plan->context->failed; i++) {
        uint32_t k = 0;

        if (!steps->holders[chosen[i]].broken)
            continue;
        while (k < turns && k < MAX_LENIENT && kins[k] != uses[i].kin)
            k++;
        if (k == turns || k == MAX_LENIENT) {
            k = turns++ % MAX_LENIENT;
            kins[k] = uses[i].kin;
        }
        if (first + k == steps->holder_count) {
            uint32_t added = add_holder(plan, SOURCE_LOST);

            steps->holders[added].shadow = first_shadow + k;
        }
        chosen[i] = first + k;
        uses[i].pointer->lenient = true;
    }
    for (uint32_t i = first; i < steps->holder_count; i++)
        fill_throughout(plan, i, nothing, uses, chosen, count);
}

static void add_capture(struct plan *plan, struct flow_origins *origins, struct flow_capture capture)
{
    struct flow_capture *added =
        ORIGIN_PUSH(plan->context, origins->captures, origins->capture_count);

    if (added)
        *added = capture;
}

static uint32_t count_shadows(const struct steps *steps)
{
    uint32_t count = 0;

    for (size_t i = 0; i < steps->holder_count; i++) {
        if (steps->holders[i].needed && steps->holders[i].shadow >= count)
            count = steps->holders[i].shadow + 1;
    }
    return count;
}

/* From here on a step's time is its offset. */
static void list_captures(struct plan *plan, const struct shadow_use *uses, const uint32_t *chosen,
                          size_t count, struct flow_origins *origins)
{
    struct steps *steps = &plan->steps;

    for (size_t i = 0; i < steps->count; i++)
        steps->items[i].time = tree_offset(plan->tree, steps->items[i].time);
    for (size_t i = 0; i < count; i++) {
        struct holder *holder = &steps->holders[chosen[i]];
        struct flow_pointer *pointer = uses[i].pointer;

        pointer->shadow = holder->shadow;
        holder->needed = true;
        if (uses[i].time && !holder->broken)
            continue;

        /* No epoch's start will do, so it starts afresh each time. */
        struct step *step = ORIGIN_PUSH(plan->context, steps->items, steps->count);

        if (step)
            *step = (struct step){pointer->offset, PHASE_EDGE, pointer->shadow, FLOW_NONE, chosen[i], nothing};
    }
    ARRAY_SORT(steps->items, steps->count, compare_steps);
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        struct flow_capture capture = step->capture;

        if (step->to == FLOW_NONE)
            continue;
        capture.anchor = step->time;
        capture.shadow = steps->holders[step->to].shadow;
        if (step->from != FLOW_NONE)
            capture.low = steps->holders[step->from].shadow;
        if ((step->from == FLOW_NONE || capture.low != capture.shadow) &&
            !origin_is_sealed(plan->context, capture.anchor))
            add_capture(plan, origins, capture);
    }
    origins->shadow_count = count_shadows(steps);
}

void shadows_plan(struct sources *sources, const struct shadow_use *uses, size_t count,
                  struct flow_origins *origins)
{
    struct nodes *nodes = sources->forms->nodes;
    struct plan plan = {
        .context = nodes->context,
        .tree = nodes->tree,
        .nodes = nodes,
        .sources = sources,
        .steps = {.tree = nodes->tree},
        .holder_of = origin_array(nodes->context, sources->count, sizeof(uint32_t)),
    };
    uint32_t *chosen = origin_array(plan.context, count, sizeof(*chosen));

    add_holder(&plan, SOURCE_LOST);
    if (!plan.context->failed) {
        plan.steps.holders[BROKEN_HOLDER].broken = true;
        plan_strict(&plan, uses, chosen, count);
        plan_lenient(&plan, uses, chosen, count, count_shadows(&plan.steps));
    }
    if (!plan.context->failed)
        list_captures(&plan, uses, chosen, count, origins);
    free(chosen);
    free(plan.holder_of);
    free(plan.epochs.items);
    free(plan.steps.items);
    free(plan.steps.holders);
}
