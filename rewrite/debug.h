/* Gives moved code its source lines and its frame data. */
#ifndef WARPGUARD_REWRITE_DEBUG_H
#define WARPGUARD_REWRITE_DEBUG_H

#include "image/code_map.h"
#include "image/cubin_write.h"

/* `maps` has one for each section. A table that cannot be read stays as it is. */
MUST_CHECK bool rewrite_debug_data(struct cubin_draft *draft, const struct code_map *maps,
                                   struct error *error);

#endif
