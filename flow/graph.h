/* Each function's blocks, and the edges between them. */
#ifndef WARPGUARD_FLOW_GRAPH_H
#define WARPGUARD_FLOW_GRAPH_H

#include "flow/program.h"

/* Needs every indirect branch's targets. Kernels without sites are only in a whole program. */
MUST_CHECK bool flow_build_graph(struct flow_program *program, struct error *error);

/* The block that holds an instruction of a function which has blocks. */
uint32_t flow_block_at(const struct flow_program *program, uint32_t function, uint32_t offset);

/* The site that ends a block, and the same if it is a call. Otherwise NULL. */
const struct flow_site *flow_site_of(const struct flow_program *program,
                                     const struct flow_block *block);
const struct flow_site *flow_call_of(const struct flow_program *program,
                                     const struct flow_block *block);

/* The block after a call, or FLOW_NONE if the call ends its function. */
uint32_t flow_continuation(const struct flow_program *program, const struct flow_site *call);

static inline const uint32_t *flow_successors(const struct flow_program *program, uint32_t block)
{
    return program->successors.items + program->blocks[block].first_successor;
}

static inline const uint32_t *flow_predecessors(const struct flow_program *program, uint32_t block)
{
    return program->predecessors + program->blocks[block].first_predecessor;
}

#endif
