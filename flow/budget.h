/* Counts the work that can grow faster than the cubin does. See docs/robustness.md. */
#ifndef WARPGUARD_FLOW_BUDGET_H
#define WARPGUARD_FLOW_BUDGET_H

#include "flow/program.h"

/* Counts work against FLOW_MAX_STEPS. */
MUST_CHECK bool flow_spend(struct flow_program *program, uint64_t steps, struct error *error);
/* Counts targets against FLOW_MAX_TARGETS. */
MUST_CHECK bool flow_count_targets(struct flow_program *program, size_t count, struct error *error);
/* Adds a target and counts it. */
MUST_CHECK bool flow_add_target(struct flow_program *program, struct flow_site *site,
                                uint32_t target, struct error *error);

#endif
