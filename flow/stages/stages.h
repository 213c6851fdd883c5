/* The stages of flow_open, in the order in which they run. */
#ifndef WARPGUARD_FLOW_STAGES_STAGES_H
#define WARPGUARD_FLOW_STAGES_STAGES_H

#include "flow/program.h"

/* Units, functions and sites. */
MUST_CHECK bool flow_scan(struct flow_program *program, struct error *error);
/* Direct calls' callees, indirect branches' targets, and whose address is taken. */
MUST_CHECK bool flow_read_evidence(struct flow_program *program, struct error *error);
/* Adds the calls of one class to their callees' callers. */
MUST_CHECK bool flow_list_callers(struct flow_program *program, enum site_class site_class,
                                  struct error *error);
/* What each block reads and writes, what each function may, and whether each unit has a stack. */
MUST_CHECK bool flow_find_effects(struct flow_program *program, struct error *error);
/* Makes a gap of each site whose operand no check can compare. */
void flow_check_operands(struct flow_program *program);
MUST_CHECK bool flow_resolve_indirect_calls(struct flow_program *program,
                                            const struct flow_precedent *precedent,
                                            struct error *error);
MUST_CHECK bool flow_find_components(struct flow_program *program, struct error *error);
/* What other modules may go to, and which sites may go to them. */
MUST_CHECK bool flow_find_exports(struct flow_program *program, struct error *error);
/* Follows each return's continuation back to the calls that set it. */
MUST_CHECK bool flow_follow_returns(struct flow_program *program, struct error *error);
/* Clears the gaps of returns that no run reaches. */
MUST_CHECK bool flow_excuse_dead_returns(struct flow_program *program, struct error *error);

/* Refuses a program whose kernels or names would cost the later stages too much. */
MUST_CHECK bool flow_check_limits(const struct flow_program *program, struct error *error);

#endif
