/* Brings the limits that a kernel's tests will read into the constant cache. */
#ifndef WARPGUARD_PATCH_BOUNDS_WARM_H
#define WARPGUARD_PATCH_BOUNDS_WARM_H

#include "patch/bounds/planner.h"
#include "rewrite/edit.h"

/* For the function whose checks the planner has just chosen. */
MUST_CHECK bool add_warming(const struct planner *planner, struct edit_list *edits);

#endif
