/* The stages of flow_open, in the order in which they run. */
#ifndef WARPGUARD_FLOW_STAGES_H
#define WARPGUARD_FLOW_STAGES_H

#include "flow/program.h"

/* Units, functions, sites and direct branches. */
MUST_CHECK bool flow_scan(struct flow_program *program, struct error *error);
/* Direct calls' callees, indirect branches' targets, and whose address is taken. */
MUST_CHECK bool flow_read_evidence(struct flow_program *program, struct error *error);
/* What each function may write, and whether each unit keeps a stack. */
void flow_find_effects(struct flow_program *program);
MUST_CHECK bool flow_resolve_indirect_calls(struct flow_program *program, struct error *error);
/* Follows each return's continuation back to the calls that set it. */
MUST_CHECK bool flow_follow_returns(struct flow_program *program, struct error *error);
/* Clears the gaps of returns that no run reaches. */
MUST_CHECK bool flow_excuse_dead_returns(struct flow_program *program, struct error *error);
MUST_CHECK bool flow_find_liveness(struct flow_program *program, struct error *error);

/* Refuses a program whose kernels or names would cost the later stages too much. */
MUST_CHECK bool flow_check_limits(const struct flow_program *program, struct error *error);

/* Counts work against FLOW_MAX_STEPS. */
MUST_CHECK bool flow_spend(struct flow_program *program, uint64_t steps, struct error *error);
/* Counts targets against FLOW_MAX_TARGETS. */
MUST_CHECK bool flow_count_targets(struct flow_program *program, size_t count, struct error *error);
/* Adds a target and counts it against FLOW_MAX_TARGETS. */
MUST_CHECK bool flow_add_target(struct flow_program *program, struct flow_site *site,
                                uint32_t target, struct error *error);
/* Sorts a list and drops repeats. */
void flow_list_normalize(struct flow_list *list);
/* `list` is in order. */
bool flow_list_has(const struct flow_list *list, uint32_t item);
/* The function whose entry a relocation names, or FLOW_NONE. */
uint32_t flow_reloc_function(const struct flow_program *program, const struct cubin_reloc *reloc);

#endif
