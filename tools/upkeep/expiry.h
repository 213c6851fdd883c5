/* Which entries made at run time are past the config's limits on age and size. */
#ifndef WARPGUARD_TOOLS_UPKEEP_EXPIRY_H
#define WARPGUARD_TOOLS_UPKEEP_EXPIRY_H

#include "cache/store.h"

enum {
    SECONDS_PER_DAY = 24 * 60 * 60,
};

/* A place in the order of last use. */
struct last_use {
    int64_t time;
    int64_t id;
};

/* Finds the most recent use that expires. */
MUST_CHECK bool expiry_find_limit(struct store *store, struct last_use *limit, struct error *error);
bool expiry_applies(const struct last_use *limit, const struct store_item *item);

/* Removes what has expired, but nothing so new that a program may be about to load it. */
MUST_CHECK bool expiry_enforce(const struct config *config, struct error *error);

#endif
