/* The one route from a row of the table to an authenticated entry. */
#ifndef WARPGUARD_CACHE_ROW_H
#define WARPGUARD_CACHE_ROW_H

#include "cache/cache.h"
#include "cache/database.h"
#include "cache/keyring.h"

#define ROW_SELECT "SELECT id, digest, profile, ptx_sm, key_id, tag, record FROM entries "

enum row_column {
    ROW_ID,
    ROW_DIGEST,
    ROW_PROFILE,
    ROW_PTX_SM,
    ROW_KEY_ID,
    ROW_TAG,
    ROW_RECORD,
};

/*
 * Starts a transaction and then loads the keys. In that order they match the rows, because a
 * rotation cannot commit meanwhile. Follow it with row_end, after a failure too.
 */
MUST_CHECK bool row_begin(const struct database *database, const struct config *config, bool write,
                          struct keyring *keyring, struct error *error);
MUST_CHECK bool row_end(const struct database *database, struct keyring *keyring, bool ok,
                        struct error *error);

/* Binds the key to parameters 1 to 3. It must outlive the statement's use. */
MUST_CHECK bool row_bind_key(sqlite3_stmt *statement, const struct cache_key *key);

/* Checks the current row of a ROW_SELECT: its key id, its tag, and that it was made for `key`. */
MUST_CHECK bool row_authenticate(sqlite3_stmt *row, const struct keyring *keyring,
                                 const struct cache_key *key, struct cache_record *record,
                                 struct error *error);

/*
 * In one transaction, finds and authenticates a record and reads its first `part_count` parts. They
 * are untrusted until entry_check_parts passes, which is left out here so that it holds no lock.
 */
MUST_CHECK bool row_fetch(const struct database *database, const struct config *config,
                          const struct cache_key *key, size_t part_count, struct cache_entry *entry,
                          struct error *error);

#endif
