/* Where a pointer that is known only by its value can be captured, before anything has moved it. */
#ifndef WARPGUARD_FLOW_ORIGINS_ROOTS_H
#define WARPGUARD_FLOW_ORIGINS_ROOTS_H

#include "flow/origins/nodes.h"

struct root_place {
    uint32_t time; /* of the instruction before which both registers hold it, and are live */
    uint32_t low;
    uint32_t high;
};

/*
 * The latest place that comes before every use of the high word `root`. `condition` is SASS_PT, or
 * one that must still be there to be read. False if there is no place, or no low word.
 */
bool root_find_place(struct nodes *nodes, uint32_t root, uint32_t condition,
                     struct root_place *place);

/* Whether a merge can be captured as a root, since it has only roots that have not been moved. */
bool root_stands_for_merge(struct nodes *nodes, uint32_t merge);

/* A pointer that a call keeps, and that has not been moved, becomes a root again after it. */
void root_renew_after_call(struct nodes *nodes, uint32_t index);

#endif
