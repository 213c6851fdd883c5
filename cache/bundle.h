/*
 * A bundle carries entries between hosts. Whoever can check an HMAC can forge one, so it has none:
 * an Ed25519 signature covers an index of records, and each record has the digests of its parts.
 */
#ifndef WARPGUARD_CACHE_BUNDLE_H
#define WARPGUARD_CACHE_BUNDLE_H

#include "cache/cache.h"
#include "cache/signer.h"
#include "common/file.h"

#define BUNDLE_MAGIC "WGBUNDLE"

/* Write with bundle_list for every record, bundle_begin, bundle_append in the same order, and end.
 */
struct bundle_writer {
    struct buffer index;
    size_t next_record; /* offset in the index of the entry to append */
    struct file_draft draft;
};

void bundle_writer_init(struct bundle_writer *writer);
MUST_CHECK bool bundle_list(struct bundle_writer *writer, const struct cache_record *record,
                            struct bytes sources, struct error *error);
MUST_CHECK bool bundle_begin(struct bundle_writer *writer, const char *path,
                             const struct private_key *key, struct error *error);
/* Fails if the entry's parts are no longer those that were listed. */
MUST_CHECK bool bundle_append(struct bundle_writer *writer, const struct cache_entry *entry,
                              struct error *error);
/* The file appears only if `ok`. Frees the writer either way. */
MUST_CHECK bool bundle_end(struct bundle_writer *writer, bool ok, struct error *error);

struct bundle_reader {
    const char *path;
    struct digest signer; /* the fingerprint, which the caller must decide whether to trust */
    struct digest id;     /* of the index, and so of all that the bundle holds */
    struct buffer index;
    size_t entry_count;
    size_t next_record;
    uint64_t next_part; /* offset in the file */
};

/* Checks the signature, and that the index accounts for the whole file. Close it either way. */
MUST_CHECK bool bundle_open(const char *path, struct bundle_reader *reader, struct error *error);
/* Reads the next of `entry_count` entries, and checks its parts. Free it after a failure too. */
MUST_CHECK bool bundle_next(struct bundle_reader *reader, struct cache_entry *entry,
                            struct error *error);
/* The same, but it steps over the parts. */
MUST_CHECK bool bundle_next_record(struct bundle_reader *reader, struct cache_entry *entry,
                                   struct error *error);
void bundle_rewind(struct bundle_reader *reader);
void bundle_close(struct bundle_reader *reader);

#endif
