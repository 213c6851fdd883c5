/* The fatbin wrappers in the process's programs and libraries, which nvcc leaves among their data.
 */
#ifndef WARPGUARD_SHIM_ADOPT_WRAPPERS_H
#define WARPGUARD_SHIM_ADOPT_WRAPPERS_H

#include "image/lineup.h"

/*
 * Appends the address of each wrapper whose code for the GPU has this lineup. It keeps an index, so
 * only one thread may call it at a time.
 */
MUST_CHECK bool wrappers_find(const struct lineup *lineup, unsigned gpu_sm, struct buffer *found,
                              struct error *error);

#endif
