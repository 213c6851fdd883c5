/*
 * How parts are compressed, each as one zstd frame. A difference is a frame that has another part's
 * content as its prefix.
 *
 *                 not packed   packed cubin               packed PTX
 *     manifest    plain        compressed                 compressed
 *     payload     plain        difference from original   plain
 *     original    compressed   compressed                 difference from payload
 *
 * A program that loads a cubin has the original at hand, and a difference is applied faster than
 * the whole is hashed. One that loads PTX has not, and would be slowed by a compressed payload.
 */
#ifndef WARPGUARD_CACHE_PACK_H
#define WARPGUARD_CACHE_PACK_H

#include "cache/cache.h"

bool entry_part_is_compressed(const struct cache_record *record, enum cache_part part);

/*
 * Fills the empty `content` with a part as it was before packing. Only the payload needs
 * `original`. On failure `content` stays empty.
 */
MUST_CHECK bool entry_unpack(const struct cache_entry *entry, enum cache_part part,
                             struct bytes original, struct buffer *content, struct error *error);

static inline MUST_CHECK bool entry_original(const struct cache_entry *entry, struct buffer *cubin,
                                             struct error *error)
{
    return entry_unpack(entry, PART_ORIGINAL, (struct bytes){0}, cubin, error);
}

/*
 * Packs an entry whose manifest and payload are plain, checks that each part unpacks to what it
 * was, and describes the parts in the record. After a failure the entry can only be freed.
 */
MUST_CHECK bool entry_pack(struct cache_entry *entry, struct bytes original, struct error *error);
/* The same for a whole entry, unless it is packed already. */
MUST_CHECK bool entry_repack(struct cache_entry *entry, struct error *error);

#endif
