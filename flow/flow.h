/* Reads a cubin into a program: runs the stages of flow/stages.h. */
#ifndef WARPGUARD_FLOW_FLOW_H
#define WARPGUARD_FLOW_FLOW_H

#include "flow/program.h"

/* `cubin` must outlive the program. `precedent` may be NULL. On failure there is nothing to close.
 */
MUST_CHECK bool flow_open(struct bytes cubin, const struct flow_precedent *precedent,
                          struct flow_program *program, struct error *error);
void flow_close(struct flow_program *program);

#endif
