/* Which register has the low word of a pointer that is known only by its high one. */
#ifndef WARPGUARD_FLOW_ORIGINS_PAIRS_H
#define WARPGUARD_FLOW_ORIGINS_PAIRS_H

#include "flow/origins/nodes.h"

/*
 * Arguments, results and joins may have their halves in any two registers. This sets the `partner`
 * of those that an address's high word is a sum of, from what its low word is a sum of.
 */
void pair_up(struct nodes *nodes, uint32_t low, uint32_t high);

/* The low word's register, and the time of its write. False if it is not known. It adds no node for
 * a load. */
bool pair_low_word(struct nodes *nodes, const struct node *high, uint32_t *reg, uint32_t *time);

#endif
