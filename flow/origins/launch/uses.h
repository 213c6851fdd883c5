/*
 * A parameter may be a pointer only if another says so, as in a union of a value and its address.
 * The shim need not mind that such a sum has no object in a launch that cannot use it.
 */
#ifndef WARPGUARD_FLOW_ORIGINS_LAUNCH_USES_H
#define WARPGUARD_FLOW_ORIGINS_LAUNCH_USES_H

#include "flow/origins/sources.h"
#include "flow/origins/widths.h"

/*
 * Gives each pointer's sum the facts that all its accesses need. `found` has each address's
 * source.
 */
void uses_find(struct sources *sources, const struct address *addresses, const uint32_t *found,
               size_t count, struct flow_origins *origins);

#endif
