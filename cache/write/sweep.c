#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cache/parts.h"
#include "cache/write/draft.h"
#include "common/file.h"

struct names {
    uint64_t *files;
    size_t count;
};

static int compare_files(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static bool read_names(const struct database *database, struct names *names, struct error *error)
{
    sqlite3_stmt *row = NULL;
    bool found = true;
    bool ok = database_prepare(database, "SELECT file FROM entries", &row, error);

    while (ok && (ok = database_step(database, row, &found, error)) && found) {
        uint64_t *file = ARRAY_PUSH(names->files, names->count, error);

        if (file)
            *file = (uint64_t)sqlite3_column_int64(row, 0);
        ok = file != NULL;
    }
    sqlite3_finalize(row);
    ARRAY_SORT(names->files, names->count, compare_files);
    return ok;
}

/* No index, and one of format 1, name no file. */
static bool list_named(const struct config *config, struct names *names, struct error *error)
{
    struct database database;
    bool ok = database_open(config, DATABASE_FILE, DATABASE_IMMUTABLE, &database, error) &&
                      database_check_format(&database, error)
                  ? database.format == 1 || read_names(&database, names, error)
                  : error->reason == REASON_CACHE_MISSING;

    database_close(&database);
    return ok;
}

static bool is_litter(const struct names *names, const char *name)
{
    uint64_t file;

    return parts_parse_name(name, &file) &&
           !(names->count &&
             bsearch(&file, names->files, names->count, sizeof(file), compare_files));
}

static bool remove_litter(const char *path, const struct names *names, struct error *error)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    const struct dirent *node;

    if (!folder) {
        bool is_absent = errno == ENOENT || file_error(error, "read", path);

        if (descriptor >= 0)
            close(descriptor);
        return is_absent;
    }
    for (errno = 0; (node = readdir(folder)); errno = 0) {
        /* A folder under such a name is not ours, and must not stop every later change. */
        if (is_litter(names, node->d_name) && unlinkat(descriptor, node->d_name, 0) != 0 &&
            errno != EISDIR)
            break;
    }

    bool ok = errno == 0 || file_error(error, "remove files from", path);

    closedir(folder);
    return ok;
}

bool sweep_parts(const struct config *config, struct error *error)
{
    char *path = text_format(error, "%s/" PARTS_FOLDER, config->cache);
    struct names names = {0};
    bool ok = path && list_named(config, &names, error) && remove_litter(path, &names, error);

    free(names.files);
    free(path);
    return ok;
}
