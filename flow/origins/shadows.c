/* The accesses that depend on a broken holder get lenient shadows instead. */
#include "flow/origins/shadows.h"

#include "flow/origins/launch/guesses.h"
#include "flow/origins/plan.h"

enum {
    MAX_LENIENT = 4,
};

/* `chosen` has the holder of each use. */
static void fill_throughout(struct plan *plan, uint32_t holder, struct flow_capture capture,
                            const struct shadow_use *uses, const uint32_t *chosen, size_t count)
{
    for (size_t i = 0; i < count && origin_spend(plan->context, i % 16 == 0); i++) {
        if (chosen[i] == holder && uses[i].time)
            plan_fill_epochs(plan, holder, capture, uses[i].time);
    }
}

/* Whether what is read has been filled, and has not been lost since. */
static bool is_intact(struct plan *plan, const struct step *step)
{
    uint64_t moment = plan->steps.holders[step->from].moment;
    uint32_t time = (uint32_t)(moment / PHASE_COUNT);

    return !moment ||
           (moment <= step_moment(step) && tree_dominates(plan->tree, time, step->time) &&
            plan_epoch_at(plan, time) == plan_epoch_at(plan, step->time));
}

/* Breaks what is filled from something broken, and drops the steps that no access then needs. */
static void prune(struct plan *plan)
{
    struct steps *steps = &plan->steps;
    struct holder *holders = steps->holders;
    size_t kept = 0;

    for (bool changed = true; changed && origin_spend(plan->context, steps->count);) {
        changed = false;
        for (size_t i = 0; i < steps->count; i++) {
            const struct step *step = &steps->items[i];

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

    return step_moment(left) != step_moment(right) ? COMPARE(step_moment(left), step_moment(right))
                                                   : COMPARE(left->ordinal, right->ordinal);
}

static void give_strict(struct plan *plan, const struct shadow_use *uses, uint32_t *chosen,
                        size_t count)
{
    struct steps *steps = &plan->steps;

    for (size_t i = 0; i < count; i++) {
        if (uses[i].time && plan->sources->items[uses[i].source].kind >= SOURCE_BANK)
            chosen[i] = plan_holder_for(plan, uses[i].source);
    }
    for (uint32_t i = 1; i < steps->holder_count && !plan->context->failed; i++) {
        const struct source *source = &plan->sources->items[steps->holders[i].source];

        if (source->kind == SOURCE_BANK) {
            struct flow_capture capture = plan_fixed_capture(source);

            guess_at_bank(plan->context, &capture);
            fill_throughout(plan, i, capture, uses, chosen, count);
        } else if (source_varies(source) && !plan_fill(plan, i, source)) {
            steps->holders[i].broken = true;
        }
    }
    for (uint32_t i = 1; i < steps->holder_count && !plan->context->failed; i++) {
        const struct source *source = &plan->sources->items[steps->holders[i].source];

        if (source->kind == SOURCE_EITHER && !plan_fill_either(plan, i, source))
            steps->holders[i].broken = true;
    }
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];

        if (step->from != FLOW_NONE && !is_intact(plan, step))
            steps->holders[step->to].broken = true;
    }
    for (size_t i = 0; i < count; i++) {
        struct step use = {uses[i].time, PHASE_ACCESS, 0, chosen[i], FLOW_NONE, CAPTURE_OF_NOTHING};

        if (chosen[i] && is_intact(plan, &use))
            plan_add_step(plan, use);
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
static void give_lenient(struct plan *plan, const struct shadow_use *uses, uint32_t *chosen,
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
            uint32_t added = plan_add_holder(plan, SOURCE_LOST);

            steps->holders[added].shadow = first_shadow + k;
        }
        chosen[i] = first + k;
        uses[i].pointer->lenient = true;
    }
    for (uint32_t i = first; i < steps->holder_count; i++)
        fill_throughout(plan, i, CAPTURE_OF_NOTHING, uses, chosen, count);
}

static void add_capture(struct plan *plan, struct flow_origins *origins,
                        struct flow_capture capture)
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
            *step = (struct step){pointer->offset, PHASE_EDGE, pointer->shadow,
                                  FLOW_NONE,       chosen[i],  CAPTURE_OF_NOTHING};
    }
    ARRAY_SORT(steps->items, steps->count, compare_steps);
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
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

    plan_add_holder(&plan, SOURCE_LOST);
    if (!plan.context->failed) {
        plan.steps.holders[BROKEN_HOLDER].broken = true;
        give_strict(&plan, uses, chosen, count);
        give_lenient(&plan, uses, chosen, count, count_shadows(&plan.steps));
    }
    if (!plan.context->failed)
        list_captures(&plan, uses, chosen, count, origins);
    free(chosen);
    free(plan.holder_of);
    free(plan.epochs.items);
    free(plan.steps.items);
    free(plan.steps.holders);
}
