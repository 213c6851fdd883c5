/* The stored form of a record, which a cache seals with its HMAC and a bundle with a signature. */
#ifndef WARPGUARD_CACHE_RECORD_H
#define WARPGUARD_CACHE_RECORD_H

#include "cache/cache.h"

enum {
    ENTRY_LIMIT_BYTES = 990 * 1000 * 1000, /* its parts together, as they are stored */
};

/* Also the names of the columns that held them in format 1. */
extern const char *const cache_part_names[PART_COUNT];

/* Appends to `encoded`. */
MUST_CHECK bool record_encode(const struct cache_record *record, struct bytes sources,
                              struct buffer *encoded, struct error *error);
/*
 * Reads any version, and replaces what `sources` held. Fails with REASON_NEWER_FORMAT, or
 * REASON_CACHE_CORRUPT for anything malformed.
 */
MUST_CHECK bool record_decode(struct bytes encoded, struct cache_record *record,
                              struct buffer *sources, struct error *error);

bool cache_key_equal(const struct cache_key *left, const struct cache_key *right);
uint64_t record_total_bytes(const struct cache_record *record);
bool record_has_checks(const struct cache_record *record);
MUST_CHECK bool record_check_version(const struct cache_record *record, const struct config *config,
                                     struct error *error);

/* Fills in the record's sizes and digests from the parts. */
MUST_CHECK bool entry_describe_parts(struct cache_entry *entry, struct error *error);
/* Compares the first `count` parts with the record's digests. */
MUST_CHECK bool entry_check_parts(const struct cache_entry *entry, size_t count,
                                  struct error *error);

#endif
