/* Idioms that are told from the instructions themselves, so that no node waits for another. */
#ifndef WARPGUARD_FLOW_ORIGINS_PEEKS_H
#define WARPGUARD_FLOW_ORIGINS_PEEKS_H

#include "flow/origins/writes.h"

/* Whether a register was set to a number before the instruction at `time`. */
bool peek_number(struct writes *writes, uint32_t reg, uint32_t time, uint32_t *number);

/* Makes a product into a sum if a factor is a register that was set to a number, as 1 may be. */
void peek_factor(struct writes *writes, uint32_t time, struct sass_meaning *meaning);

/* An operand of the instruction at `time`. */
struct peeked {
    uint32_t reg;
    uint32_t time;
};

/*
 * The compiler swaps two registers with three exclusive ors. If the instruction at `time` is the
 * second or third, this gives the operand whose value it restores to `reg`.
 */
bool peek_swap(struct writes *writes, uint32_t reg, uint32_t time, struct peeked *restored);

#endif
