/* A call path is exact only if every call and return around a function treats it the same way. */
#include "verify/context.h"

#include "flow/reach.h"

static bool same_path(const struct manifest_rewrite *left, const struct manifest_rewrite *right)
{
    if (!manifest_path_registers(left) || !manifest_path_registers(right))
        return !manifest_path_registers(left) && !manifest_path_registers(right);
    return left->form == right->form && left->path_register == right->path_register &&
           left->path_compact == right->path_compact && left->path_bits == right->path_bits &&
           left->path_base == right->path_base;
}

static bool verify_call(struct verifier *verifier, const struct flow_site *call,
                        const struct manifest_rewrite *push, const struct flow_site *exit)
{
    const struct flow_function *caller = &verifier->program.functions[call->function];

    if (push->path_starts && (!caller->is_kernel || caller->callers.count > 0))
        return reject(verifier, "a call outside a kernel's body starts the path afresh");
    if ((push->spill_bits > 0) != (push->form == FORM_CHAIN && !push->path_starts))
        return reject(verifier, "a call that can fill a chained path must spill it, and no other");
    if (push->spill_bits && (!exit->carries_pair || exit->link.where != push->link_register))
        return reject(verifier, "the function does not carry a spilled path to its return");
    return true;
}

/*
 * 0 marks a spill, a path that a call starts is below the base, and one that a call extends is not.
 * Among those, the indexes are close enough together for their lowest bits to tell them apart.
 */
static bool index_is_in_range(const struct manifest_rewrite *push)
{
    if (push->path_starts)
        return push->path_index < push->path_base;
    return push->path_index >= push->path_base &&
           !((push->path_index - push->path_base) >> push->path_bits);
}

static bool verify_return(struct verifier *verifier, size_t index)
{
    const struct flow_site *exit = &verifier->program.sites[index];
    const struct flow_list *callers = &verifier->program.functions[exit->function].callers;
    const struct manifest_rewrite *pop = verify_rewrite_of(verifier, index);
    uint32_t previous[2] = {0}; /* by whether the call starts the path */

    for (size_t i = 0; i < callers->count; i++) {
        const struct manifest_rewrite *push = verify_rewrite_of(verifier, callers->items[i]);

        if (!same_path(push, pop))
            return reject(verifier, "a call and its return disagree about the call path");
        if (!manifest_path_registers(pop))
            continue;
        if (!verify_call(verifier, &verifier->program.sites[callers->items[i]], push, exit))
            return false;
        /* Rising indexes are distinct. */
        if (push->path_index <= previous[push->path_starts] || !index_is_in_range(push) ||
            push->path_index != verifier->claims[index]->targets[i].path_index)
            return reject(verifier, "targets[%zu]: its path index is not its call's own", i);
        previous[push->path_starts] = push->path_index;
    }
    return true;
}

/* `weights` gets the bits that a call into each function adds without a chance to spill. */
static bool measure_unspilled(struct verifier *verifier, uint32_t *weights)
{
    const struct flow_program *program = &verifier->program;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];
        const struct manifest_rewrite *rewrite = verify_rewrite_of(verifier, i);

        if (!flow_is_call(site) || !manifest_path_registers(rewrite))
            continue;
        if (site->targets.count == 0)
            return reject(verifier, "a call adds to the path, and no function takes it off");
        for (size_t k = 0; rewrite->form == FORM_PATH && k < site->targets.count; k++) {
            if (manifest_path_growth(rewrite) > weights[site->targets.items[k]])
                weights[site->targets.items[k]] = manifest_path_growth(rewrite);
        }
    }
    flow_call_depths(program, weights, PATH_BITS, verifier->unspilled_bits);
    for (size_t i = 0; i < program->function_count; i++) {
        if (!weights[i]) /* it may be shared with kernels that keep another path */
            verifier->unspilled_bits[i] = 0;
    }
    return true;
}

/*
 * Where no call has started the path, it holds anything. Adding an index must then carry nothing
 * into the older bits, which could wrap round and leave a path that seems to have just been
 * started.
 */
static bool verify_unstarted(struct verifier *verifier, bool *starts, struct flow_reach *reach)
{
    const struct flow_program *program = &verifier->program;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct manifest_rewrite *rewrite = verify_rewrite_of(verifier, i);

        starts[i] = manifest_path_registers(rewrite) && rewrite->path_starts;
    }
    flow_reach_from_kernels(program, starts, reach);
    for (size_t i = 0; i < program->site_count; i++) {
        const struct manifest_rewrite *rewrite = verify_rewrite_of(verifier, i);

        if (manifest_path_registers(rewrite) && !starts[i] &&
            reach->marks[program->sites[i].function] &&
            manifest_path_growth(rewrite) > rewrite->path_bits)
            return reject(verifier, "a call can carry into a path that was never started");
    }
    return true;
}

bool verify_paths(struct verifier *verifier)
{
    const struct flow_program *program = &verifier->program;

    for (size_t i = 0; i < program->site_count; i++) {
        if (program->sites[i].site_class == SITE_RETURN && !verify_return(verifier, i))
            return error_context(verifier->error, "sites[%td]",
                                 verifier->claims[i] - verifier->manifest->sites);
    }

    uint32_t *weights = array_new(program->function_count, sizeof(*weights), verifier->error);
    bool *starts = array_new(program->site_count, sizeof(*starts), verifier->error);
    struct flow_reach reach;
    bool accepted = flow_reach_start(program, &reach, verifier->error) && weights && starts &&
                    measure_unspilled(verifier, weights) &&
                    verify_unstarted(verifier, starts, &reach);

    flow_reach_free(&reach);
    free(starts);
    free(weights);
    return accepted;
}
