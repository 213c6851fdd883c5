/* The ranges of joins, of which those at the heads of loops need more than their inputs. */
#ifndef WARPGUARD_FLOW_ORIGINS_RANGES_LOOPS_H
#define WARPGUARD_FLOW_ORIGINS_RANGES_LOOPS_H

#include "flow/origins/ranges/graph.h"

struct range loop_evaluate(struct ranges *ranges, uint32_t index);

/* A guess at where a join that keeps growing will end. It contains `grown`. */
struct range loop_widen(const struct ranges *ranges, uint32_t index, struct range grown);

#endif
