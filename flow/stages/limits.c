/* Bounds the work that can grow faster than the cubin does. */
#include "flow/reach.h"
#include "flow/stages/stages.h"

#include <string.h>

/* The patcher and the verifier each walk all that a kernel reaches, once for every kernel. */
static bool check_reach(const struct flow_program *program, struct error *error)
{
    struct flow_reach reach;
    uint64_t steps = 0;
    bool started = flow_reach_start(program, &reach, error);

    for (uint32_t i = 0; started && steps <= FLOW_MAX_REACH && i < program->function_count; i++) {
        if (program->functions[i].is_kernel) {
            flow_reach_from(program, i, &reach);
            steps += reach.steps;
        }
    }
    flow_reach_free(&reach);
    return started &&
           (steps <= FLOW_MAX_REACH ||
            error_set(error, REASON_LIMIT,
                      "its kernels reach more than %d functions, sites and callees in all",
                      FLOW_MAX_REACH));
}

static bool take_name(const char *name, size_t *room)
{
    size_t length = strnlen(name, *room);

    *room -= length;
    return *room > 0;
}

/* A manifest repeats a function's name at each of its sites, and wherever it is a target. */
static bool names_fit(const struct flow_program *program, const struct flow_site *site,
                      size_t *room)
{
    bool fit = take_name(program->functions[site->function].name, room);

    for (size_t i = 0; fit && flow_is_call(site) && i < site->targets.count; i++)
        fit = take_name(program->functions[site->targets.items[i]].name, room);
    for (size_t i = 0; fit && i < site->driver_symbols.count; i++)
        fit = take_name(program->cubin.symbols[site->driver_symbols.items[i]].name, room);
    return fit;
}

bool flow_check_limits(const struct flow_program *program, struct error *error)
{
    size_t room = FLOW_MAX_NAME_BYTES;

    for (size_t i = 0; i < program->site_count; i++) {
        if (!names_fit(program, &program->sites[i], &room))
            return error_set(error, REASON_LIMIT,
                             "the names of its sites and their callees take more than %d bytes",
                             FLOW_MAX_NAME_BYTES);
    }
    return check_reach(program, error);
}
