/* The driver calls that the shim watches only if bounds are on. */
#ifndef WARPGUARD_SHIM_BOUNDS_CALLS_H
#define WARPGUARD_SHIM_BOUNDS_CALLS_H

#include "shim/memory/state.h"

extern const struct watch bounds_graph_watches[], bounds_legacy_watches[];

#endif
