#include "flow/budget.h"

bool flow_spend(struct flow_program *program, uint64_t steps, struct error *error)
{
    if (steps > program->steps_left)
        return error_set(error, REASON_LIMIT,
                         "finding the targets takes more than %d steps and %d for each instruction",
                         FLOW_MAX_STEPS, FLOW_MAX_STEPS_PER_INSN);
    program->steps_left -= steps;
    return true;
}

bool flow_count_targets(struct flow_program *program, size_t count, struct error *error)
{
    program->target_count += count;
    return program->target_count <= FLOW_MAX_TARGETS ||
           error_set(error, REASON_LIMIT, "more than %d targets", FLOW_MAX_TARGETS);
}

bool flow_add_target(struct flow_program *program, struct flow_site *site, uint32_t target,
                     struct error *error)
{
    return flow_count_targets(program, 1, error) && flow_list_add(&site->targets, target, error);
}
