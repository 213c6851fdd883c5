/* A return's targets are its function's call sites, once each call is seen to pass its own. */
#include "flow/stages.h"
#include "flow/trace.h"

static const struct flow_origin *sole_origin(const struct flow_origins *origins)
{
    return !origins->incomplete && origins->count == 1 ? &origins->items[0] : NULL;
}

static bool comes_from(const struct flow_origin *origin, enum flow_origin_kind kind, int64_t value)
{
    return origin && origin->kind == kind && origin->value == value;
}

/* Whether `origin` is the place just after the call, in the form that the return takes. */
static bool is_continuation(const struct flow_program *program, const struct flow_site *call,
                            const struct flow_site *site, const struct flow_origin *origin)
{
    const struct flow_unit *unit = flow_unit_of(program, call);
    uint32_t next = call->offset + SASS_INSN_BYTES;

    if (next >= program->functions[call->function].end)
        return false;
    if (site->transfer.absolute)
        return comes_from(origin, FLOW_FROM_ADDRESS_LOW, next) && origin->section == unit->section;
    return comes_from(origin, FLOW_FROM_CONSTANT, next) && unit == flow_unit_of(program, site);
}

static bool check_callers(struct flow_program *program, struct flow_site *site, struct error *error)
{
    const struct flow_list *callers = &program->functions[site->function].callers;

    for (size_t i = 0; !site->gap && i < callers->count; i++) {
        const struct flow_site *call = &program->sites[callers->items[i]];
        struct flow_origins link;

        if (!flow_trace(program, call->function, call->offset, site->link, &link, error))
            return false;
        if (!is_continuation(program, call, site, sole_origin(&link)))
            site->gap = "a call passes a continuation other than its own";
        site->through_memory |= link.through_memory;
    }
    return true;
}

static bool follow_return(struct flow_program *program, struct flow_site *site, struct error *error)
{
    const struct flow_list *callers = &program->functions[site->function].callers;
    uint32_t reg = site->transfer.reg;
    struct flow_origins low;
    struct flow_origins high;

    if (!flow_trace(program, site->function, site->offset, flow_register(reg), &low, error) ||
        !flow_trace(program, site->function, site->offset, flow_register(reg + 1), &high, error))
        return false;

    const struct flow_origin *origin = sole_origin(&low);

    /* The check pins the high half down, so only the low half can choose another call site. */
    site->through_memory = low.through_memory;
    if (origin && (origin->kind == FLOW_FROM_ENTRY || origin->kind == FLOW_FROM_ENTRY_STACK)) {
        site->link = (struct flow_location){origin->kind == FLOW_FROM_ENTRY_STACK, origin->value};
        site->carries_pair = !site->link.on_stack && origin->value % 2 == 0 &&
                             comes_from(sole_origin(&high), FLOW_FROM_ENTRY, origin->value + 1);
        return check_callers(program, site, error);
    }
    /* The compiler may fold the continuation of a function's only call into the function. */
    if (callers->count == 1 &&
        is_continuation(program, &program->sites[callers->items[0]], site, origin))
        return true;
    /* A slot that cannot be followed is the ABI's, whose calls and returns use one pair. */
    if (low.incomplete && low.through_memory) {
        site->link = flow_register(reg);
        return check_callers(program, site, error);
    }
    site->gap = "the continuation cannot be followed to the function's entry";
    return true;
}

bool flow_follow_returns(struct flow_program *program, struct error *error)
{
    for (size_t i = 0; i < program->site_count; i++) {
        struct flow_site *site = &program->sites[i];
        const struct flow_function *function = &program->functions[site->function];

        if (site->site_class != SITE_RETURN)
            continue;
        if (!flow_count_targets(program, function->callers.count, error))
            return false;
        if (site->gap || flow_unit_of(program, site)->opaque)
            continue;
        site->provenance = PROVENANCE_CALL_SITES;
        if (function->is_kernel)
            site->gap = "a return in a kernel's own body";
        else if (!follow_return(program, site, error))
            return false;
    }
    return true;
}
