/*
 * The authenticated cache, as a reader sees it. This is all of cache/ that the shim uses; writing
 * is in write/writer.h.
 */
#ifndef WARPGUARD_CACHE_CACHE_H
#define WARPGUARD_CACHE_CACHE_H

#include "config/config.h"

/* What an entry is looked up by. */
struct cache_key {
    struct digest digest; /* of the cubin, or of the PTX job (image/ptx.h) */
    enum profile profile;
    uint32_t ptx_sm; /* the GPU that a PTX job is for, such as 90; 0 for a cubin */
    enum bounds_mode bounds;
};

/* The last three are stored compressed: see pack.h. */
enum cache_part {
    PART_GAPS,     /* for each gap, a u32 section and a u32 offset; sites, then accesses */
    PART_ROSTER,   /* abi/roster.h */
    PART_MANIFEST, /* compact JSON */
    PART_PAYLOAD,  /* the cubin to load; empty if it is the very cubin that was looked up */
    PART_ORIGINAL, /* the unpatched cubin; cache_lookup leaves it empty */
    PART_COUNT,
};

enum {
    CACHE_GAP_BYTES = 8,
    CACHE_SOURCE_BYTES = 1024,
};

/* What the HMAC covers, with the sources. Through their digests, that includes every part. */
struct cache_record {
    struct cache_key key;
    uint32_t sm;
    uint32_t patcher_version;
    uint32_t protected_count;
    uint32_t access_count; /* memory instructions that are bounded, proved or confined */
    uint32_t gap_count;
    uint32_t inexact_count; /* protected returns of precision `set` */
    bool reviewed;          /* made from a manifest that the user supplied */
    bool packed;            /* see pack.h */
    bool first_source_only; /* format 1 recorded no other, nor whether it was imported */
    uint64_t added_time;    /* seconds since 1970 */
    uint64_t part_sizes[PART_COUNT];
    struct digest part_digests[PART_COUNT];
    char source[CACHE_SOURCE_BYTES]; /* the path of the first of its sources */
};

struct cache_entry {
    struct cache_record record;
    struct buffer sources; /* see sources.h */
    struct buffer parts[PART_COUNT];
};

/*
 * True only for an entry that authenticates under this host's key, was made for `key`, and is not
 * revoked. The parts are the very bytes that were checked. On failure there is nothing to free, and
 * the message does not name the module or a next step: see cache_remedy.
 *
 * Each call opens and closes the cache read-only and wipes the key, so it is safe on any thread and
 * after a fork. It waits for no other process: see snapshot.h.
 */
MUST_CHECK bool cache_lookup(const struct config *config, const struct cache_key *key,
                             struct cache_entry *entry, struct error *error);

/*
 * Fills the empty `cubin` with the code to load, from an entry whose payload is not empty. `module`
 * is the very bytes whose digest was looked up. On failure `cubin` stays empty.
 */
MUST_CHECK bool cache_take_payload(struct cache_entry *entry, struct bytes module,
                                   struct buffer *cubin, struct error *error);

/* Whether a failed lookup only means that nothing usable was added yet, which auto mode mends. */
bool cache_is_miss(enum reason reason);

/* What to do about a failure of cache_lookup or admission_judge, or NULL for another reason. */
const char *cache_remedy(enum reason reason);

/* To keep a part, copy its buffer and zero it in the entry first. */
void cache_entry_free(struct cache_entry *entry);

#endif
