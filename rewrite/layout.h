/* Turns a section's edits into its new code, and one map from old offsets to new. */
#ifndef WARPGUARD_REWRITE_LAYOUT_H
#define WARPGUARD_REWRITE_LAYOUT_H

#include "rewrite/edit.h"
#include "rewrite/rewrite.h"

/*
 * Sorts the edits. It fails if one needs what the survey rules out: to move a function
 * that has an obstacle, or to put inline code before a sealed slot.
 */
MUST_CHECK bool rewrite_section(struct rewrite *rewrite, uint32_t section, struct edit_list *edits,
                                struct error *error);

#endif
