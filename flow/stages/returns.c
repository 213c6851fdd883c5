/* A return's targets are its function's call sites, once each call is seen to pass its own. */
#include "flow/stages/stages.h"

#include "flow/budget.h"
#include "flow/values.h"

/* Whether `origin` is the place just after the call, in the form that the return takes. */
static bool is_continuation(const struct flow_program *program, const struct flow_site *call,
                            const struct flow_site *site, const struct flow_origin *origin)
{
    const struct flow_unit *unit = flow_unit_of(program, call);
    uint32_t next = call->offset + SASS_INSN_BYTES;

    if (next >= program->functions[call->function].end || origin->place != next)
        return false;
    if (site->transfer.absolute)
        return origin->kind == FLOW_FROM_ADDRESS_LOW && origin->space == unit->section;
    return origin->kind == FLOW_FROM_CONSTANT && unit == flow_unit_of(program, site);
}

static const struct flow_origin *sole_origin(const struct flow_value *value)
{
    return value->count == 1 && flow_value_is_copied(value) ? value->origins : NULL;
}

/*
 * Finds where the continuation arrives. With only one call site, the compiler may make it again
 * inside the function, on some paths or on all.
 */
static bool find_link(const struct flow_program *program, struct flow_site *site,
                      const struct flow_value *low)
{
    const struct flow_list *callers = &program->functions[site->function].callers;
    bool explained = flow_value_is_copied(low);

    for (size_t i = 0; explained && i < low->count; i++) {
        const struct flow_origin *origin = &low->origins[i];
        bool on_stack = origin->kind == FLOW_FROM_ENTRY_STACK;

        if (!site->has_link && (on_stack || origin->kind == FLOW_FROM_ENTRY)) {
            site->has_link = true;
            site->link = (struct flow_location){on_stack, origin->place};
        } else {
            explained = callers->count == 1 &&
                        is_continuation(program, &program->sites[callers->items[0]], site, origin);
        }
    }
    if (explained)
        return true;
    /* A slot that cannot be followed is the ABI's, whose calls and returns use one pair. */
    site->link = flow_register(site->transfer.reg);
    site->has_link = low->flags & FLOW_DOUBTFUL;
    return site->has_link;
}

static bool follow_return(struct flow_values *values, struct flow_site *site)
{
    uint32_t reg = site->transfer.reg;
    struct flow_value low;
    struct flow_value high;

    if (!flow_value_before(values, site->function, site->offset, flow_register(reg), &low) ||
        !flow_value_before(values, site->function, site->offset, flow_register(reg + 1), &high))
        return false;
    /* The check pins the high half down, so only the low half can choose another call site. */
    site->through_memory = low.flags & FLOW_DOUBTFUL;
    if (!find_link(values->program, site, &low))
        site->gap = "the continuation cannot be followed to the function's entry";

    const struct flow_origin *first = sole_origin(&low);
    const struct flow_origin *second = sole_origin(&high);

    site->carries_pair = first && second && first->kind == FLOW_FROM_ENTRY &&
                         second->kind == FLOW_FROM_ENTRY && first->place % 2 == 0 &&
                         second->place == first->place + 1;
    return true;
}

/* What a call passes, in the place last asked about. Nearly all returns agree on that place. */
struct passed {
    bool known;
    struct flow_location link;
    struct flow_value value;
};

static bool check_call(struct flow_values *values, const struct flow_site *call,
                       struct flow_site *site, struct passed *passed)
{
    if (site->gap || !site->has_link)
        return true;
    if ((!passed->known || passed->link.on_stack != site->link.on_stack ||
         passed->link.where != site->link.where) &&
        !flow_value_before(values, call->function, call->offset, site->link, &passed->value))
        return false;
    passed->known = true;
    passed->link = site->link;

    const struct flow_origin *origin = sole_origin(&passed->value);

    if (!origin || !is_continuation(values->program, call, site, origin))
        site->gap = "a call passes a continuation other than its own";
    site->through_memory |= passed->value.flags & FLOW_DOUBTFUL;
    return true;
}

static bool check_callees(struct flow_values *values, const struct flow_site *call)
{
    const struct flow_program *program = values->program;
    struct passed passed = {0};

    for (size_t i = 0; i < call->targets.count; i++) {
        const struct flow_list *returns = &program->functions[call->targets.items[i]].returns;

        for (size_t k = 0; k < returns->count; k++) {
            if (!check_call(values, call, &program->sites[returns->items[k]], &passed))
                return false;
        }
    }
    return true;
}

static bool start_return(struct flow_values *values, struct flow_site *site)
{
    const struct flow_function *function = &values->program->functions[site->function];

    if (!flow_count_targets(values->program, function->callers.count, values->error))
        return false;
    if (site->gap || flow_unit_of(values->program, site)->opaque)
        return true;
    site->provenance = PROVENANCE_CALL_SITES;
    if (function->is_kernel)
        site->gap = "a return in a kernel's own body";
    return site->gap || follow_return(values, site);
}

bool flow_follow_returns(struct flow_program *program, struct error *error)
{
    struct flow_values *values = flow_values_new(program, error);
    bool followed = values != NULL;

    for (size_t i = 0; followed && i < program->site_count; i++) {
        if (program->sites[i].site_class == SITE_RETURN)
            followed = start_return(values, &program->sites[i]);
    }
    for (size_t i = 0; followed && i < program->site_count; i++) {
        if (flow_is_call(&program->sites[i]))
            followed = check_callees(values, &program->sites[i]);
    }
    flow_values_free(values);
    return followed;
}
