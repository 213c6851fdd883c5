/* Reads a cubin into a program: runs the stages of flow/stages/stages.h. */
#ifndef WARPGUARD_FLOW_FLOW_H
#define WARPGUARD_FLOW_FLOW_H

#include "flow/program.h"

/* `cubin` must outlive the program. `precedent` may be NULL. On failure there is nothing to close.
 */
MUST_CHECK bool flow_open_for(struct bytes cubin, enum profile profile,
                              const struct flow_precedent *precedent, struct flow_program *program,
                              struct error *error);

/* The same with the blocks of every kernel, which only checks on memory need. */
MUST_CHECK bool flow_open_whole(struct bytes cubin, enum profile profile,
                                const struct flow_precedent *precedent,
                                struct flow_program *program, struct error *error);

/* Only PROFILE_SHARED reads a cubin differently. */
MUST_CHECK static inline bool flow_open(struct bytes cubin, const struct flow_precedent *precedent,
                                        struct flow_program *program, struct error *error)
{
    return flow_open_for(cubin, PROFILE_FULL, precedent, program, error);
}

void flow_close(struct flow_program *program);

#endif
