#include "cache/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache/record.h"
#include "common/file.h"

enum {
    NAME_DIGITS = 16,
};

char *parts_path(const struct config *config, uint64_t file, struct error *error)
{
    return text_format(error, "%s/" PARTS_FOLDER "/%0*" PRIx64, config->cache, NAME_DIGITS, file);
}

bool parts_parse_name(const char *name, uint64_t *file)
{
    *file = strtoull(name, NULL, 16);
    return strspn(name, "0123456789abcdef") == NAME_DIGITS && name[NAME_DIGITS] == '\0';
}

bool parts_examine(const struct config *config, uint64_t file, struct stat *status,
                   struct error *error)
{
    char *path = parts_path(config, file, error);

    if (!path)
        return false;
    if (stat(path, status) != 0)
        *status = (struct stat){0};
    free(path);
    return true;
}

static bool check_size(int descriptor, const char *path, const struct cache_record *record,
                       struct error *error)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return file_error(error, "examine", path);
    if (parts_are_removed(&status))
        return error_set(error, REASON_ENTRY_MISSING, "the cache has no entry for it");
    return (S_ISREG(status.st_mode) && (uint64_t)status.st_size == record_total_bytes(record)) ||
           error_set(error, REASON_PART_TAMPERED, "the entry's file %s has changed size", path);
}

/* A part that is cut short fails its digest. */
static bool read_part(int descriptor, const char *path, size_t size, struct buffer *content,
                      struct error *error)
{
    ssize_t count = 1;

    if (!buffer_reserve(content, size, error))
        return false;
    while (count > 0 && content->size < size) {
        count = TEMP_FAILURE_RETRY(
            read(descriptor, content->data + content->size, size - content->size));
        if (count < 0)
            return file_error(error, "read", path);
        content->size += (size_t)count;
    }
    return true;
}

static bool read_file(const char *path, size_t count, bool counts_as_use, struct cache_entry *entry,
                      struct error *error)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (descriptor < 0)
        return errno == ENOENT
                   ? error_set(error, REASON_PART_TAMPERED, "the entry's file %s is gone", path)
                   : file_error(error, "open", path);
    /* Only the file's owner may ask this. Anyone else delays an expiry, which is harmless. */
    if (!counts_as_use)
        (void)fcntl(descriptor, F_SETFL, O_NOATIME);

    bool ok = check_size(descriptor, path, &entry->record, error);

    for (size_t part = 0; ok && part < count; part++)
        ok =
            read_part(descriptor, path, entry->record.part_sizes[part], &entry->parts[part], error);
    close(descriptor);
    return ok;
}

bool parts_read(const struct config *config, uint64_t file, size_t count, bool counts_as_use,
                struct cache_entry *entry, struct error *error)
{
    char *path = parts_path(config, file, error);
    bool ok = path && read_file(path, count, counts_as_use, entry, error);

    free(path);
    return ok;
}
