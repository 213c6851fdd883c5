#include "cache/database.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"

/* Only an earlier release takes a lock that these can wait for, and it does so for one commit. */
enum {
    PROGRAM_WAIT_MS = 5 * 1000,
    COMMAND_WAIT_MS = 60 * 1000,
};

static const struct {
    int flags;
    const char *parameters;
    int wait_ms;
    const char *settings;
} accesses[] = {
    [DATABASE_IMMUTABLE] = {SQLITE_OPEN_READONLY, "immutable=1", 0, ""},
    [DATABASE_LOCKED] = {SQLITE_OPEN_READONLY, "", PROGRAM_WAIT_MS, "BEGIN"},
    /* SQLite falls back to reading if the file is write-protected. */
    [DATABASE_RECOVERING] = {SQLITE_OPEN_READWRITE, "", COMMAND_WAIT_MS, "BEGIN"},
    /* Nothing in it is secret, and a container may have no temporary folder to write. */
    [DATABASE_DRAFT] = {SQLITE_OPEN_READWRITE, "nolock=1", 0,
                        "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; "
                        "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY"},
};

static enum reason reason_for(int code)
{
    if (code == SQLITE_READONLY_ROLLBACK)
        return REASON_CACHE_INTERRUPTED;
    switch (code & 0xff) {
    case SQLITE_NOMEM:
        return REASON_NO_MEMORY;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return REASON_CACHE_BUSY;
    case SQLITE_TOOBIG:
        return REASON_LIMIT;
    case SQLITE_CANTOPEN:
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_PERM:
    case SQLITE_READONLY:
        return REASON_IO;
    default:
        /* Our statements are fixed, so any other failure means that the file is not as we left it.
         */
        return REASON_CACHE_CORRUPT;
    }
}

void database_format_error(const struct database *database, struct error *error)
{
    int code = sqlite3_extended_errcode(database->handle);
    enum reason reason = reason_for(code);

    error_format(error, reason, "%s: %s", database->path,
                 reason == REASON_CACHE_INTERRUPTED ? "a writer was stopped in mid-write"
                                                    : sqlite3_errmsg(database->handle));
    errno = code == SQLITE_FULL ? ENOSPC : sqlite3_system_errno(database->handle);
}

static bool check_file(const char *path, struct error *error)
{
    struct stat status;

    if (stat(path, &status) == 0)
        return S_ISREG(status.st_mode) ||
               error_set(error, REASON_CACHE_CORRUPT, "%s is not a regular file", path);
    if (errno != ENOENT)
        return file_error(error, "open", path);
    return error_set(error, REASON_CACHE_MISSING, "there is no cache at %s", path);
}

/* A planted view or trigger would otherwise run inside our statements, perhaps for ever. */
static bool distrust_schema(sqlite3 *handle)
{
    return sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) == SQLITE_OK &&
           sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) == SQLITE_OK &&
           sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) == SQLITE_OK &&
           sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL) == SQLITE_OK &&
           sqlite3_drop_modules(handle, NULL) == SQLITE_OK;
}

/* Returns a string to free. Only a URI can carry the parameters. */
static char *make_uri(const char *path, const char *parameters, struct error *error)
{
    char *uri = array_new(sizeof("file://?") + 3 * strlen(path) + strlen(parameters), 1, error);

    if (!uri)
        return NULL;

    char *end = stpcpy(uri, "file://");

    for (; *path; path++) {
        if (strchr("%?#", *path))
            end += sprintf(end, "%%%02x", (unsigned)*path);
        else
            *end++ = *path;
    }
    stpcpy(stpcpy(end, "?"), parameters);
    return uri;
}

bool database_open(const struct config *config, const char *name, enum database_access access,
                   struct database *database, struct error *error)
{
    *database = (struct database){0};
    if (!config->cache)
        return error_set(error, REASON_BAD_CONFIG,
                         "there is no home folder to keep the cache in; set WARPGUARD_CACHE");
    database->path = text_format(error, "%s/%s", config->cache, name);
    if (!database->path || !check_file(database->path, error))
        return false;

    char *uri = make_uri(database->path, accesses[access].parameters, error);

    if (!uri)
        return false;

    int code =
        sqlite3_open_v2(uri, &database->handle, accesses[access].flags | SQLITE_OPEN_URI, NULL);

    free(uri);
    if (code != SQLITE_OK ||
        sqlite3_busy_timeout(database->handle, accesses[access].wait_ms) != SQLITE_OK ||
        !distrust_schema(database->handle))
        return database_error(database, error);
    return database_execute(database, "PRAGMA cell_size_check = ON", error) &&
           database_execute(database, accesses[access].settings, error);
}

bool database_is_replaced(const struct database *database)
{
    int has_moved = 0;

    sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return has_moved;
}

void database_close(struct database *database)
{
    sqlite3_close(database->handle);
    free(database->path);
    *database = (struct database){0};
}

bool database_execute(const struct database *database, const char *sql, struct error *error)
{
    return sqlite3_exec(database->handle, sql, NULL, NULL, NULL) == SQLITE_OK ||
           database_error(database, error);
}

bool database_prepare(const struct database *database, const char *sql, sqlite3_stmt **statement,
                      struct error *error)
{
    return sqlite3_prepare_v2(database->handle, sql, -1, statement, NULL) == SQLITE_OK ||
           database_error(database, error);
}

bool database_step(const struct database *database, sqlite3_stmt *statement, bool *has_row,
                   struct error *error)
{
    int code = sqlite3_step(statement);

    *has_row = code == SQLITE_ROW;
    return *has_row || code == SQLITE_DONE || database_error(database, error);
}

bool database_number(const struct database *database, const char *sql, int64_t *number,
                     struct error *error)
{
    sqlite3_stmt *statement = NULL;
    bool has_row = false;
    bool ok = database_prepare(database, sql, &statement, error) &&
              database_step(database, statement, &has_row, error);

    *number = has_row ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return ok;
}

struct bytes database_column(sqlite3_stmt *statement, int column)
{
    /* In this order, since asking for the data can change the size. */
    const uint8_t *data = sqlite3_column_blob(statement, column);
    int size = sqlite3_column_bytes(statement, column);

    return (struct bytes){data, data ? (size_t)size : 0};
}

bool database_check_format(struct database *database, struct error *error)
{
    int64_t application;
    int64_t version;
    int64_t schema_changes = 1;

    if (!database_number(database, "PRAGMA application_id", &application, error) ||
        !database_number(database, "PRAGMA user_version", &version, error) ||
        (application == 0 &&
         !database_number(database, "PRAGMA schema_version", &schema_changes, error)))
        return false;
    if (version == 0 && schema_changes == 0)
        return error_set(error, REASON_CACHE_MISSING, "the cache at %s is empty", database->path);
    if (application != DATABASE_APPLICATION_ID || version < 1)
        return error_set(error, REASON_CACHE_CORRUPT, "%s is not a WarpGuard cache",
                         database->path);
    if (version > DATABASE_FORMAT_VERSION)
        return error_set(error, REASON_NEWER_FORMAT,
                         "%s has format %lld, and this release reads up to %d", database->path,
                         (long long)version, DATABASE_FORMAT_VERSION);
    database->format = version;
    return true;
}
