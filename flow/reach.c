#include "flow/reach.h"

enum {
    WARP_THREADS = 32,
};

bool flow_reach_start(const struct flow_program *program, struct flow_reach *reach,
                      struct error *error)
{
    *reach = (struct flow_reach){
        .functions = array_new(program->function_count, sizeof(*reach->functions), error),
        .marks = array_new(program->function_count, sizeof(*reach->marks), error),
    };
    return reach->functions && reach->marks;
}

void flow_reach_free(struct flow_reach *reach)
{
    free(reach->functions);
    free(reach->marks);
    *reach = (struct flow_reach){0};
}

static void add(struct flow_reach *reach, uint32_t function)
{
    reach->steps++;
    if (!reach->marks[function])
        reach->functions[reach->count++] = function;
    reach->marks[function] = true;
}

static void clear(struct flow_reach *reach)
{
    while (reach->count > 0)
        reach->marks[reach->functions[--reach->count]] = false;
    reach->steps = 0;
}

static void add_callees(const struct flow_program *program, const bool *barred,
                        struct flow_reach *reach)
{
    for (size_t i = 0; i < reach->count; i++) {
        const struct flow_function *caller = &program->functions[reach->functions[i]];

        reach->steps += caller->site_count;
        for (uint32_t k = 0; k < caller->site_count; k++) {
            const struct flow_site *site = &program->sites[caller->first_site + k];

            if (barred && barred[caller->first_site + k])
                continue;
            for (size_t t = 0; flow_is_call(site) && t < site->targets.count; t++)
                add(reach, site->targets.items[t]);
        }
    }
}

void flow_reach_from(const struct flow_program *program, uint32_t function,
                     struct flow_reach *reach)
{
    clear(reach);
    add(reach, function);
    add_callees(program, NULL, reach);
}

void flow_reach_from_kernels(const struct flow_program *program, const bool *barred,
                             struct flow_reach *reach)
{
    clear(reach);
    for (uint32_t i = 0; i < program->function_count; i++) {
        if (program->functions[i].is_kernel)
            add(reach, i);
    }
    add_callees(program, barred, reach);
}

/* A stack of functions, linked through `below`. The bottom one names itself. */
struct pending {
    uint32_t *below; /* FLOW_NONE for a function that is not on the stack */
    uint32_t top;
};

static void push(struct pending *pending, uint32_t function)
{
    if (pending->below[function] != FLOW_NONE)
        return;
    pending->below[function] = pending->top == FLOW_NONE ? function : pending->top;
    pending->top = function;
}

static uint32_t pop(struct pending *pending)
{
    uint32_t function = pending->top;

    pending->top = pending->below[function] == function ? FLOW_NONE : pending->below[function];
    pending->below[function] = FLOW_NONE;
    return function;
}

void flow_call_depths(const struct flow_program *program, const uint32_t *weights, uint32_t limit,
                      uint32_t *depths)
{
    struct pending pending = {program->worklist, FLOW_NONE};

    for (uint32_t i = 0; i < program->function_count; i++) {
        depths[i] = 0;
        pending.below[i] = FLOW_NONE;
        push(&pending, i);
    }
    /* A function comes back only when its depth has grown, so at most limit + 1 times. */
    while (pending.top != FLOW_NONE) {
        uint32_t index = pop(&pending);
        const struct flow_function *caller = &program->functions[index];

        for (uint32_t k = 0; k < caller->site_count; k++) {
            const struct flow_site *site = &program->sites[caller->first_site + k];

            for (size_t t = 0; flow_is_call(site) && t < site->targets.count; t++) {
                uint32_t callee = site->targets.items[t];
                uint32_t depth = depths[index] + weights[callee];

                if (depth > depths[callee] && depths[callee] <= limit) {
                    depths[callee] = depth > limit ? limit + 1 : depth;
                    push(&pending, callee);
                }
            }
        }
    }
}

static const struct flow_unit *unit_of(const struct flow_program *program,
                                       const struct flow_reach *reach, size_t index)
{
    return &program->units[program->functions[reach->functions[index]].unit];
}

uint32_t flow_declared_registers(const struct flow_program *program, const struct flow_reach *reach)
{
    uint32_t registers = 0;

    for (size_t i = 0; i < reach->count; i++) {
        if (unit_of(program, reach, i)->meta->registers > registers)
            registers = unit_of(program, reach, i)->meta->registers;
    }
    return registers;
}

bool flow_calls_unknown_code(const struct flow_program *program, const struct flow_reach *reach)
{
    for (size_t i = 0; i < reach->count; i++) {
        const struct flow_function *function = &program->functions[reach->functions[i]];

        for (uint32_t k = 0; k < function->site_count; k++) {
            const struct flow_site *site = &program->sites[function->first_site + k];

            if (flow_is_call(site) && site->gap)
                return true;
        }
    }
    return false;
}

uint32_t flow_register_limit(const struct flow_program *program, const struct flow_reach *reach)
{
    const struct cubin_meta *kernel = unit_of(program, reach, 0)->meta;
    uint32_t warps = sass_resident_warps(program->arch, kernel->registers);
    uint32_t block_warps = (kernel->max_threads + WARP_THREADS - 1) / WARP_THREADS;
    uint32_t limit = kernel->registers;
    uint8_t synchronisation = 0;

    for (size_t i = 0; i < reach->count; i++) {
        /* With setmaxnreg, the count sizes a pool that the code divides up in fixed shares. */
        if (unit_of(program, reach, i)->sets_register_limit)
            return limit;
        synchronisation |= unit_of(program, reach, i)->synchronisation;
    }
    /* A kernel that may wait for its whole grid needs as many blocks resident as before. */
    if (synchronisation != SASS_SYNC_ALL && block_warps < warps)
        warps = block_warps;
    while (limit < kernel->register_ceiling &&
           sass_resident_warps(program->arch, limit + 1) >= warps)
        limit++;
    return limit;
}
