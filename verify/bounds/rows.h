#ifndef WARPGUARD_VERIFY_BOUNDS_ROWS_H
#define WARPGUARD_VERIFY_BOUNDS_ROWS_H

#include "verify/bounds/knowledge.h"

/* How many values `index` can have, if the lane knows that it is below some number. Otherwise 0. */
uint32_t count_places(const struct terms *terms, const struct knowledge *known, term index);
/* What `offset` is four times of, or NO_TERM. */
term word_index(struct terms *terms, term offset);
/* Whether an offset into a row is small in every lane. */
bool stays_in_row(struct terms *terms, term offset);

#endif
