/* The SQLite file that indexes the entries, treated as untrusted input. */
#ifndef WARPGUARD_CACHE_DATABASE_H
#define WARPGUARD_CACHE_DATABASE_H

#include <sqlite3.h>

#include "config/config.h"

#define DATABASE_FILE "cache.db"

enum {
    DATABASE_APPLICATION_ID = 0x57474331, /* "WGC1" */
    DATABASE_FORMAT_VERSION = 2,
};

enum database_access {
    DATABASE_IMMUTABLE,  /* reads with no lock, and looks for no journal */
    DATABASE_LOCKED,     /* for format 1: holds SQLite's read lock until it is closed */
    DATABASE_RECOVERING, /* the same, and undoes an interrupted write if it may */
    DATABASE_DRAFT,      /* writes a file that no other process opens */
};

struct database {
    sqlite3 *handle;
    char *path;
    int64_t format; /* 0 until database_check_format has passed */
};

/* Opens a file in the cache's folder. Close the database after a failure too. */
MUST_CHECK bool database_open(const struct config *config, const char *name,
                              enum database_access access, struct database *database,
                              struct error *error);
void database_close(struct database *database);
/* Whether another file has taken its name since it was opened. */
bool database_is_replaced(const struct database *database);

/* Sets `error` from SQLite's last failure, and is always false. A full disk sets errno too. */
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

/* Sets `format`. A file with no tables fails with REASON_CACHE_MISSING. */
MUST_CHECK bool database_check_format(struct database *database, struct error *error);

#endif
