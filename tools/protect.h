/* The only two routes into the cache. Both end in the verifier. */
#ifndef WARPGUARD_TOOLS_PROTECT_H
#define WARPGUARD_TOOLS_PROTECT_H

#include "cache/cache.h"
#include "manifests/manifest.h"

/*
 * Carries out a plan, has the verifier accept the result, and completes the entry. The caller has
 * set the record's key, source and `reviewed`, and frees the entry after a failure too.
 */
MUST_CHECK bool protect_cubin(struct bytes cubin, const struct manifest *plan,
                              struct cache_entry *entry, struct error *error);

/* Runs the verifier on a whole entry, and checks that all the shim reads follows from its manifest.
 */
MUST_CHECK bool protect_recheck(const struct cache_entry *entry, struct error *error);

/* Fills the empty `cubin`. The caller frees it, after a failure too. */
MUST_CHECK bool entry_original(const struct cache_entry *entry, struct buffer *cubin,
                               struct error *error);
MUST_CHECK bool entry_manifest(const struct cache_entry *entry, struct manifest *manifest,
                               struct error *error);

#endif
