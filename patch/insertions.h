/* Code that changes nothing, put before memory instructions to try the layout out. */
#ifndef WARPGUARD_PATCH_INSERTIONS_H
#define WARPGUARD_PATCH_INSERTIONS_H

#include "manifests/manifest.h"
#include "rewrite/layout.h"

MUST_CHECK bool add_insertions(const struct flow_survey *survey, const struct manifest_move *move,
                               struct edit_list *edits, struct error *error);

#endif
