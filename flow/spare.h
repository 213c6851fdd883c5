/* The program's registers that new code may overwrite at a site. */
#ifndef WARPGUARD_FLOW_SPARE_H
#define WARPGUARD_FLOW_SPARE_H

#include "flow/program.h"

/*
 * Gives the general registers that every thread at the site has, that hold nothing which is read
 * later, and that are safe to write after a wait for every scoreboard and for the longest latency.
 * The first call takes one more pass over the code.
 */
MUST_CHECK bool flow_spare_registers(struct flow_program *program, const struct flow_site *site,
                                     struct sass_set *spare, struct error *error);

/* The first of `count` spare registers in a row, from `lowest` on, or FLOW_NONE. */
MUST_CHECK bool flow_find_spare_row(struct flow_program *program, const struct flow_site *site,
                                    uint32_t lowest, uint32_t count, uint32_t *first,
                                    struct error *error);

/* How many registers every thread that reaches the site can name. */
uint32_t flow_usable_registers(const struct flow_program *program, const struct flow_site *site);

#endif
