/*
 * Decides which returns are checked against a call path, and numbers their call sites.
 *
 * Functions that share an indirect call form a family: the caller cannot know which one it enters,
 * so they all use the path or none does. Families that one kernel can reach form a group, which
 * shares the reserved registers.
 */
#include "patch/plan.h"

#include "flow/spare.h"

struct family {
    bool wanted;         /* a set check would let one of its returns go to the wrong call site */
    const char *refusal; /* why it cannot have a path */
    bool too_deep;
    bool cannot_spill;
    bool unstarted; /* one of its calls may extend a path that no call has started */
    bool has_link;
    uint32_t link;
    uint32_t call_count;
    uint32_t start_count; /* of the calls that start a path, which get the lowest indexes */
    uint32_t bits;        /* of its highest index, and so the most that a call adds to a path */
    uint32_t numbered[2]; /* how many calls have an index so far, by whether they start a path */
};

struct group {
    bool has_kernel;
    bool too_deep;
    bool lacks_param;
    bool calls_unknown_code;
    uint32_t first_register;
    uint32_t register_limit;
    uint32_t widest_bits;
    uint32_t unspilled_bits; /* the most that families which cannot spill add to a chained path */
};

/* Families and groups are named by one of their functions, which indexes these arrays. */
struct paths {
    struct plan *plan;
    uint32_t *family_sets;
    uint32_t *group_sets;
    struct family *families;
    struct group *groups;
    uint32_t *weights;
    uint32_t *depths;
    uint32_t *dead; /* for each site: the first register that it borrows for a compact path */
    bool *starts;   /* for each site: it is a call that starts a path */
};

static struct family *family_of(const struct paths *paths, uint32_t function)
{
    return &paths->families[flow_set_find(paths->family_sets, function)];
}

static struct group *group_of(const struct paths *paths, uint32_t function)
{
    return &paths->groups[flow_set_find(paths->group_sets, function)];
}

static bool has_path(const struct family *family)
{
    return family->wanted && !family->refusal;
}

static bool needs_path(const struct flow_program *program, const struct flow_site *site)
{
    return !flow_set_is_exact(program, site);
}

static bool starts_path(const struct flow_program *program, const struct flow_site *call)
{
    const struct flow_function *caller = &program->functions[call->function];

    return caller->is_kernel && caller->callers.count == 0;
}

static void note_return(struct paths *paths, const struct flow_site *site, enum outcome outcome)
{
    struct family *family = family_of(paths, site->function);

    family->wanted |= outcome == OUTCOME_PROTECTED && needs_path(paths->plan->program, site);
    if (outcome != OUTCOME_PROTECTED)
        family->refusal = "a return that shares its call sites has no check";
    if (flow_unit_of(paths->plan->program, site)->shared)
        family->refusal = "it can run with another module's code, which keeps no call path";
    family->cannot_spill |=
        !site->carries_pair || (family->has_link && family->link != site->link.where);
    family->has_link = true;
    family->link = (uint32_t)site->link.where;
}

static void form_families(struct paths *paths)
{
    const struct flow_program *program = paths->plan->program;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_list *callees = &program->sites[i].targets;

        for (size_t k = 1; flow_is_call(&program->sites[i]) && k < callees->count; k++) {
            flow_set_join(paths->family_sets, callees->items[0], callees->items[k]);
            flow_set_join(paths->group_sets, callees->items[0], callees->items[k]);
        }
    }
    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];

        if (site->site_class == SITE_RETURN)
            note_return(paths, site, paths->plan->sites[i].outcome);
        if (!flow_is_call(site) || site->targets.count == 0)
            continue;

        /* Indexes start at 1, so that a path of 0 can only be one that was just spilled. */
        struct family *family = family_of(paths, site->targets.items[0]);

        family->bits += ++family->call_count >> family->bits;
        family->start_count += starts_path(program, site);
        if (site->gap || family->bits > PATH_MAX_INDEX_BITS)
            family->refusal = "one of its call sites cannot be numbered";
    }
}

/* Returns whether the kernel reaches any family with a path. */
static bool join_group(struct paths *paths, uint32_t kernel)
{
    struct flow_reach *reach = &paths->plan->reach;
    bool joined = false;

    flow_reach_from(paths->plan->program, kernel, reach);
    for (size_t i = 0; i < reach->count; i++) {
        if (has_path(family_of(paths, reach->functions[i]))) {
            flow_set_join(paths->group_sets, kernel, reach->functions[i]);
            joined = true;
        }
    }
    return joined;
}

static void form_groups(struct paths *paths)
{
    struct plan *plan = paths->plan;

    for (size_t i = 0; i < plan->kernels.count; i++)
        (void)join_group(paths, plan->kernels.items[i]);
    for (size_t i = 0; i < plan->kernels.count; i++) {
        if (!join_group(paths, plan->kernels.items[i]))
            continue;

        struct group *group = group_of(paths, plan->kernels.items[i]);
        uint32_t declared = flow_declared_registers(plan->program, &plan->reach);
        uint32_t limit = flow_register_limit(plan->program, &plan->reach);

        if (!group->has_kernel)
            *group = (struct group){.has_kernel = true,
                                    .first_register = PATH_LOWEST_REGISTER,
                                    .register_limit = limit};
        if (declared > group->first_register + SASS_HIDDEN_REGISTERS)
            group->first_register = declared - SASS_HIDDEN_REGISTERS;
        if (limit < group->register_limit)
            group->register_limit = limit;
        group->calls_unknown_code |= flow_calls_unknown_code(plan->program, &plan->reach);
    }
}

static void measure_depths(struct paths *paths)
{
    const struct plan *plan = paths->plan;

    for (uint32_t i = 0; i < plan->program->function_count; i++)
        paths->weights[i] = has_path(family_of(paths, i)) ? family_of(paths, i)->bits : 0;
    flow_call_depths(plan->program, paths->weights, PATH_BITS, paths->depths);
    for (uint32_t i = 0; i < plan->program->function_count; i++) {
        struct group *group = group_of(paths, i);

        if (!paths->weights[i])
            continue;
        if (paths->depths[i] > PATH_BITS)
            group->too_deep = family_of(paths, i)->too_deep = true;
        group->lacks_param |= plan->functions[i].private_slot == MANIFEST_NONE;
        if (paths->weights[i] > group->widest_bits)
            group->widest_bits = paths->weights[i];
    }
}

static bool has_room(const struct group *group, uint32_t count)
{
    return group->first_register + count + SASS_HIDDEN_REGISTERS <= group->register_limit;
}

static bool is_chained(const struct group *group)
{
    return group->too_deep && !group->lacks_param && has_room(group, COMPACT_CHAIN_RESERVES);
}

/* Borrowing costs each return a wait, so it is for kernels that have no room otherwise. */
static bool is_compact(const struct group *group)
{
    return !has_room(group, is_chained(group) ? CHAIN_REGISTER_COUNT : PATH_REGISTER_COUNT);
}

/* In a chained group, a family that cannot spill keeps its path if the others leave it room. */
static void measure_unspilled(struct paths *paths)
{
    const struct flow_program *program = paths->plan->program;

    for (uint32_t i = 0; i < program->function_count; i++) {
        if (!family_of(paths, i)->cannot_spill || !is_chained(group_of(paths, i)))
            paths->weights[i] = 0;
        else
            family_of(paths, i)->too_deep = false;
    }
    flow_call_depths(program, paths->weights, PATH_BITS, paths->depths);
    for (uint32_t i = 0; i < program->function_count; i++) {
        struct group *group = group_of(paths, i);

        if (!paths->weights[i])
            continue;
        if (paths->depths[i] > PATH_BITS - 2 * group->widest_bits)
            family_of(paths, i)->too_deep = true;
        else if (paths->depths[i] > group->unspilled_bits)
            group->unspilled_bits = paths->depths[i];
    }
}

static const char *find_refusal(const struct family *family, const struct group *group)
{
    if (group->calls_unknown_code)
        return "its kernel calls unknown code, which may overwrite a call path";
    if (!has_room(group, COMPACT_PATH_RESERVES))
        return "its kernel has no room for a call path's registers";
    if (is_chained(group))
        return family->cannot_spill && family->too_deep
                   ? "its continuation has no room for a spilled path"
                   : NULL;
    if (!family->too_deep)
        return NULL;
    return group->lacks_param ? "recursion needs a key, and its kernel cannot take the parameter"
                              : "its kernel has no room for a keyed token's registers";
}

static bool spills(const struct paths *paths, uint32_t callee)
{
    return is_chained(group_of(paths, callee)) && !family_of(paths, callee)->cannot_spill;
}

/* The function whose path a call extends or a return shortens, or FLOW_NONE. */
static uint32_t path_owner(const struct paths *paths, const struct flow_site *site)
{
    uint32_t owner = site->site_class == SITE_RETURN ? site->function : FLOW_NONE;

    if (flow_is_call(site) && site->targets.count)
        owner = site->targets.items[0];
    return owner != FLOW_NONE && has_path(family_of(paths, owner)) ? owner : FLOW_NONE;
}

static uint32_t borrowed_count(const struct paths *paths, const struct flow_site *site,
                               uint32_t owner)
{
    if (!is_compact(group_of(paths, owner)) ||
        (flow_is_call(site) && starts_path(paths->plan->program, site)))
        return 0;
    if (spills(paths, owner))
        return CHAIN_BORROWS;
    return site->site_class == SITE_RETURN ? PATH_BORROWS : 0;
}

static bool find_dead_registers(struct paths *paths, struct error *error)
{
    struct flow_program *program = paths->plan->program;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];
        uint32_t owner = path_owner(paths, site);
        uint32_t count = owner == FLOW_NONE ? 0 : borrowed_count(paths, site, owner);

        if (count && !flow_find_spare_row(program, site, PLAN_LOWEST_DEAD_REGISTER, count,
                                          &paths->dead[i], error))
            return false;
        if (count && paths->dead[i] == FLOW_NONE)
            family_of(paths, owner)->refusal = "too few registers are new or dead for a call path";
    }
    return true;
}

static void use_path(const struct paths *paths, const struct flow_site *site,
                     struct manifest_rewrite *rewrite)
{
    uint32_t callee = path_owner(paths, site);
    const struct group *group = group_of(paths, callee);
    const struct family *family = family_of(paths, callee);

    rewrite->form = spills(paths, callee) ? FORM_CHAIN : FORM_PATH;
    rewrite->path_register = group->first_register;
    rewrite->path_compact = is_compact(group);
    rewrite->dead_count = borrowed_count(paths, site, callee);
    if (rewrite->dead_count)
        rewrite->dead_register = paths->dead[site - paths->plan->program->sites];
    /* A short path tells a kernel's own calls from the rest, so only the rest need bits. */
    rewrite->path_base = family->start_count + 1;
    while (family->call_count - family->start_count > 1U << rewrite->path_bits)
        rewrite->path_bits++;
    /* A path that was never started holds anything, and a carry could wrap it round to a short one.
     */
    if (family->unstarted)
        rewrite->path_bits = family->bits;
}

static void assign_call(struct paths *paths, const struct flow_site *call,
                        struct manifest_rewrite *rewrite)
{
    uint32_t callee = call->targets.items[0];
    struct family *family = family_of(paths, callee);

    use_path(paths, call, rewrite);
    rewrite->path_starts = starts_path(paths->plan->program, call);
    rewrite->path_index =
        (rewrite->path_starts ? 1 : rewrite->path_base) + family->numbered[rewrite->path_starts]++;
    if (rewrite->form == FORM_CHAIN && !rewrite->path_starts) {
        const struct group *group = group_of(paths, callee);

        rewrite->spill_bits = PATH_BITS - group->widest_bits - group->unspilled_bits;
        rewrite->link_register = family->link;
        rewrite->private_slot = paths->plan->functions[callee].private_slot;
    }
}

static void find_refusals(struct paths *paths)
{
    for (uint32_t i = 0; i < paths->plan->program->function_count; i++) {
        struct family *family = &paths->families[i];

        if (has_path(family))
            family->refusal = find_refusal(family, group_of(paths, i));
    }
}

static bool uses_path(const struct paths *paths, const struct flow_site *site)
{
    return flow_is_call(site) && path_owner(paths, site) != FLOW_NONE;
}

static void find_unstarted(struct paths *paths)
{
    const struct flow_program *program = paths->plan->program;
    struct flow_reach *reach = &paths->plan->reach;

    for (size_t i = 0; i < program->site_count; i++)
        paths->starts[i] =
            uses_path(paths, &program->sites[i]) && starts_path(program, &program->sites[i]);
    flow_reach_from_kernels(program, paths->starts, reach);
    for (size_t i = 0; i < reach->count; i++)
        family_of(paths, reach->functions[i])->unstarted = true;
}

static void assign(struct paths *paths)
{
    const struct flow_program *program = paths->plan->program;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];
        struct plan_site *decision = &paths->plan->sites[i];
        const struct family *family = family_of(paths, site->function);

        if (uses_path(paths, site))
            assign_call(paths, site, &decision->rewrite);
        if (site->site_class != SITE_RETURN || decision->outcome != OUTCOME_PROTECTED)
            continue;
        decision->precision = PRECISION_EXACT;
        if (has_path(family)) {
            use_path(paths, site, &decision->rewrite);
        } else if (needs_path(program, site)) {
            decision->precision = PRECISION_SET;
            decision->reason = family->refusal;
        }
    }
}

bool plan_call_paths(struct plan *plan, struct error *error)
{
    size_t count = plan->program->function_count;
    struct paths paths = {
        .plan = plan,
        .family_sets = flow_sets_new(count, error),
        .group_sets = flow_sets_new(count, error),
        .families = array_new(count, sizeof(*paths.families), error),
        .groups = array_new(count, sizeof(*paths.groups), error),
        .weights = array_new(count, sizeof(*paths.weights), error),
        .depths = array_new(count, sizeof(*paths.depths), error),
        .dead = array_new(plan->program->site_count, sizeof(*paths.dead), error),
        .starts = array_new(plan->program->site_count, sizeof(*paths.starts), error),
    };
    bool planned = paths.dead && paths.family_sets && paths.group_sets && paths.families &&
                   paths.groups && paths.weights && paths.depths && paths.starts;

    if (planned) {
        form_families(&paths);
        form_groups(&paths);
        measure_depths(&paths);
        measure_unspilled(&paths);
        find_refusals(&paths);
        planned = find_dead_registers(&paths, error);
    }
    if (planned) {
        find_unstarted(&paths);
        assign(&paths);
    }
    free(paths.family_sets);
    free(paths.group_sets);
    free(paths.families);
    free(paths.groups);
    free(paths.weights);
    free(paths.depths);
    free(paths.starts);
    free(paths.dead);
    return planned;
}
