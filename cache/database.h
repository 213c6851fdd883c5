/*
 * The SQLite file, treated as untrusted input. It uses a rollback journal: a write-ahead log would
 * need a writable folder for readers, and does not work on network file systems.
 */
#ifndef WARPGUARD_CACHE_DATABASE_H
#define WARPGUARD_CACHE_DATABASE_H

#include <sqlite3.h>

#include "config/config.h"

#define DATABASE_FILE "cache.db"

enum {
    DATABASE_APPLICATION_ID = 0x57474331, /* "WGC1" */
    DATABASE_FORMAT_VERSION = 1,
};

struct database {
    sqlite3 *handle;
    char *path;
};

/* `flags` are sqlite3_open_v2's. Close the database after a failure too. */
MUST_CHECK bool database_open(const struct config *config, int flags, struct database *database,
                              struct error *error);
void database_close(struct database *database);

/* Sets `error` from SQLite's last failure, and is always false. */
#define database_error(database, error) (database_format_error(database, error), false)
void database_format_error(const struct database *database, struct error *error);

MUST_CHECK bool database_execute(const struct database *database, const char *sql,
                                 struct error *error);
MUST_CHECK bool database_prepare(const struct database *database, const char *sql,
                                 sqlite3_stmt **statement, struct error *error);
MUST_CHECK bool database_step(const struct database *database, sqlite3_stmt *statement,
                              bool *has_row, struct error *error);
/* Runs a query that gives one number. */
MUST_CHECK bool database_number(const struct database *database, const char *sql, int64_t *number,
                                struct error *error);
/* Valid until the statement's next step. */
struct bytes database_column(sqlite3_stmt *statement, int column);

/* Takes the read lock. A file with no tables yet fails with REASON_CACHE_MISSING. */
MUST_CHECK bool database_check_format(const struct database *database, struct error *error);

/* Commits if `ok`, and otherwise rolls back and leaves `error` as it is. */
MUST_CHECK bool database_end(const struct database *database, bool ok, struct error *error);

#endif
