/* Whether strict and auto modes load an entry that cache_lookup gave. */
#ifndef WARPGUARD_CACHE_ADMISSION_H
#define WARPGUARD_CACHE_ADMISSION_H

#include "cache/cache.h"

enum admission {
    ADMISSION_REFUSE,
    ADMISSION_RECORD, /* it loads, and has a gap that no rule accepts */
    ADMISSION_ALLOW,
};

/*
 * `found_in` is the full path of the file that holds the module, or NULL. `objection` is set unless
 * the entry is allowed: to REASON_GAP, REASON_INEXACT_RETURN, or why it could not be judged.
 */
MUST_CHECK enum admission admission_judge(const struct config *config,
                                          const struct cache_entry *entry, const char *found_in,
                                          struct error *objection);

/* Of the files that the entry came from, one that a rule names, or else the first. */
const char *admission_source(const struct config *config, const struct cache_entry *entry);

#endif
