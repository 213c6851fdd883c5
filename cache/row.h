/* The one route from a row of the index to an authenticated record. */
#ifndef WARPGUARD_CACHE_ROW_H
#define WARPGUARD_CACHE_ROW_H

#include "cache/cache.h"
#include "cache/database.h"
#include "cache/keyring.h"

enum row_column {
    ROW_ID,
    ROW_DIGEST,
    ROW_PROFILE,
    ROW_PTX_SM,
    ROW_BOUNDS,
    ROW_KEY_ID,
    ROW_TAG,
    ROW_RECORD,
    ROW_FILE, /* NULL in format 1, which has the parts in further columns */
    ROW_COLUMN_COUNT,
};

/* Prepares a query for these columns, in either format. `clauses` follow the table's name. */
MUST_CHECK bool row_select(const struct database *database, const char *clauses, sqlite3_stmt **row,
                           struct error *error);
/* Steps to the row for `key`, or fails with REASON_ENTRY_MISSING. Finalize `row` either way. */
MUST_CHECK bool row_find(const struct database *database, const struct cache_key *key,
                         sqlite3_stmt **row, struct error *error);

/* Binds the key to four parameters in the order of the columns. It must outlive their use. */
MUST_CHECK bool row_bind_key(sqlite3_stmt *statement, int first, const struct cache_key *key);

static inline uint64_t row_file(sqlite3_stmt *row)
{
    return (uint64_t)sqlite3_column_int64(row, ROW_FILE);
}

/* Checks a row's key id, its tag, and that it was made for `key`. Fills in all but the parts. */
MUST_CHECK bool row_authenticate(sqlite3_stmt *row, const struct keyring *keyring,
                                 const struct cache_key *key, struct cache_entry *entry,
                                 struct error *error);

/*
 * The same, for whatever key the row claims, which it gives. `fault` has REASON_NONE for an
 * authentic row. Only a failure to find out is an error.
 */
MUST_CHECK bool row_judge(sqlite3_stmt *row, const struct keyring *keyring, struct cache_key *key,
                          struct cache_entry *entry, struct error *fault, struct error *error);

/* Reads the first `count` parts from a row of format 1. */
MUST_CHECK bool row_read_parts(const struct database *database, sqlite3_stmt *row, size_t count,
                               struct cache_entry *entry, struct error *error);

#endif
