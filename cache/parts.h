/*
 * The file that holds one entry's parts, one after another. It has a random name that is used once,
 * and is complete before an index names it. Removal on a full disk empties it: see write/remove.c.
 */
#ifndef WARPGUARD_CACHE_PARTS_H
#define WARPGUARD_CACHE_PARTS_H

#include <sys/stat.h>

#include "cache/cache.h"

#define PARTS_FOLDER "parts"

/* `file` is from the index, and is not authenticated. Returns a string to free, or NULL. */
MUST_CHECK char *parts_path(const struct config *config, uint64_t file, struct error *error);
/* False unless `name` is the last component of some parts_path. */
MUST_CHECK bool parts_parse_name(const char *name, uint64_t *file);

/* `status` is zero if the file cannot be examined. */
MUST_CHECK bool parts_examine(const struct config *config, uint64_t file, struct stat *status,
                              struct error *error);

static inline bool parts_are_removed(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_size == 0;
}

/*
 * Reads the first `count` parts, in the sizes that the entry's authenticated record gives. The
 * file's access time, by which entries expire, moves only if this `counts_as_use`.
 */
MUST_CHECK bool parts_read(const struct config *config, uint64_t file, size_t count,
                           bool counts_as_use, struct cache_entry *entry, struct error *error);

#endif
