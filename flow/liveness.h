/* Which registers and predicates may still be read, over all functions and their calls. */
#ifndef WARPGUARD_FLOW_LIVENESS_H
#define WARPGUARD_FLOW_LIVENESS_H

#include "flow/program.h"

MUST_CHECK bool flow_find_liveness(struct flow_program *program, struct error *error);

/* What may be read once the site's transfer has been taken. */
struct sass_set flow_live_after(const struct flow_program *program, const struct flow_site *site);

/* The same, for P0 to P6 alone. */
uint8_t flow_live_predicates(const struct flow_program *program, const struct flow_site *site);

#endif
