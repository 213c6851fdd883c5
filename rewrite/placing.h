/* Puts a function that has just been emitted where it is to run. */
#ifndef WARPGUARD_REWRITE_PLACING_H
#define WARPGUARD_REWRITE_PLACING_H

#include "flow/slots.h"
#include "image/code_map.h"
#include "rewrite/assembler.h"

struct sass_insn placing_trap(const struct sass_arch *arch);

/*
 * The function lies in one piece at the end of the code, up to a trap, and `map` says where.
 * `before` is `out` as it was then, of which only the counts are read. Afterwards `map` and `out`
 * have the new places, and all that it left of its old slots are landings and traps.
 */
MUST_CHECK bool place_function(const struct flow_survey *survey,
                               const struct flow_function *function, const struct assembler *before,
                               struct assembler *out, struct code_map *map);

#endif
