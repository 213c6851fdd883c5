/* The stored form of a record, which a cache seals with its HMAC and a bundle with a signature. */
#ifndef WARPGUARD_CACHE_RECORD_H
#define WARPGUARD_CACHE_RECORD_H

#include "cache/cache.h"

enum {
    RECORD_FIXED_BYTES = 80 + PART_COUNT * (8 + DIGEST_BYTES),
    RECORD_LIMIT_BYTES = RECORD_FIXED_BYTES + CACHE_SOURCE_BYTES - 1,
    /* An entry's parts together. SQLite stores no row of more than 10^9 bytes. */
    ENTRY_LIMIT_BYTES = 990 * 1000 * 1000,
};

struct encoded_record {
    uint8_t data[RECORD_LIMIT_BYTES];
    size_t size;
};

/* Also the names of the table's columns. */
extern const char *const cache_part_names[PART_COUNT];

void record_encode(const struct cache_record *record, struct encoded_record *encoded);
/* Fails with REASON_NEWER_FORMAT, or REASON_CACHE_CORRUPT for anything malformed. */
MUST_CHECK bool record_decode(struct bytes encoded, struct cache_record *record,
                              struct error *error);

bool cache_key_equal(const struct cache_key *left, const struct cache_key *right);
uint64_t record_total_bytes(const struct cache_record *record);
MUST_CHECK bool record_check_version(const struct cache_record *record, const struct config *config,
                                     struct error *error);

/* Fills in the record's sizes and digests from the parts. */
MUST_CHECK bool entry_describe_parts(struct cache_entry *entry, struct error *error);
/* Compares the first `count` parts with the record's digests. */
MUST_CHECK bool entry_check_parts(const struct cache_entry *entry, size_t count,
                                  struct error *error);

#endif
