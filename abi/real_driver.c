#include "abi/real_driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/handoff.h"

#define SYSTEM_FOLDERS "/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/lib"

/* The layout of /etc/ld.so.cache, from glibc's dl-cache.h. No call looks a name up in it. */
#define LOADER_CACHE_MAGIC "glibc-ld.so.cache1.1"
enum {
    LOADER_CACHE_COUNT_AT = 20,
    LOADER_CACHE_HEADER_BYTES = 48,
    LOADER_CACHE_ENTRY_BYTES = 24, /* u32 flags, u32 name, u32 path, and two more fields */
    LOADER_CACHE_X86_64 = 0x0303,
};

/* Any copy of the shim is known by the audit library beside it. `path` is absolute. */
static bool is_shim(const char *path)
{
    char sibling[PATH_MAX + sizeof(HANDOFF_AUDIT_FILE)];

    (void)snprintf(sibling, sizeof(sibling), "%.*s/" HANDOFF_AUDIT_FILE,
                   (int)(strrchr(path, '/') - path), path);
    return access(sibling, F_OK) == 0;
}

static bool is_driver(const char *candidate, char found[PATH_MAX])
{
    return realpath(candidate, found) && !is_shim(found);
}

static bool search_folders(const char *list, char found[PATH_MAX])
{
    while (list && *list) {
        size_t length = strcspn(list, ":;");
        char candidate[PATH_MAX];

        if (length > 0 && length < PATH_MAX &&
            snprintf(candidate, PATH_MAX, "%.*s/" HANDOFF_SHIM_FILE, (int)length, list) <
                PATH_MAX &&
            is_driver(candidate, found))
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}

static const char *string_at(struct bytes table, uint32_t offset)
{
    bool ends = offset < table.size && memchr(table.data + offset, '\0', table.size - offset);

    return ends ? (const char *)table.data + offset : "";
}

static bool search_cache_entries(struct bytes file, char found[PATH_MAX])
{
    /* Before glibc 2.32 a table in an older format comes first. */
    const uint8_t *start =
        memmem(file.data, file.size, LOADER_CACHE_MAGIC, strlen(LOADER_CACHE_MAGIC));
    struct bytes table = {start, start ? file.size - (size_t)(start - file.data) : 0};
    struct bytes entries;

    if (table.size < LOADER_CACHE_HEADER_BYTES ||
        !bytes_slice(table, LOADER_CACHE_HEADER_BYTES,
                     (uint64_t)load_u32(start + LOADER_CACHE_COUNT_AT) * LOADER_CACHE_ENTRY_BYTES,
                     &entries))
        return false;
    for (size_t at = 0; at < entries.size; at += LOADER_CACHE_ENTRY_BYTES) {
        const uint8_t *entry = entries.data + at;

        if (load_u32(entry) == LOADER_CACHE_X86_64 &&
            strcmp(string_at(table, load_u32(entry + 4)), HANDOFF_SHIM_FILE) == 0 &&
            is_driver(string_at(table, load_u32(entry + 8)), found))
            return true;
    }
    return false;
}

static bool search_loader_cache(char found[PATH_MAX])
{
    int file = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *data = MAP_FAILED;

    if (file < 0)
        return false;
    if (fstat(file, &status) == 0)
        data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    (void)close(file);
    if (data == MAP_FAILED)
        return false;

    bool ok = search_cache_entries((struct bytes){data, (size_t)status.st_size}, found);

    (void)munmap(data, (size_t)status.st_size);
    return ok;
}

static bool locate(const char *path, char found[PATH_MAX], struct error *error)
{
    if (path && *path) {
        if (!realpath(path, found))
            return error_set(error, REASON_NO_DRIVER, "the driver %s: %s", path, strerror(errno));
        if (is_shim(found))
            return error_set(error, REASON_NO_DRIVER, "%s is WarpGuard's shim, not a driver", path);
        return true;
    }
    if (search_folders(secure_getenv("LD_LIBRARY_PATH"), found) || search_loader_cache(found) ||
        search_folders(SYSTEM_FOLDERS, found))
        return true;
    return error_set(error, REASON_NO_DRIVER, "NVIDIA's " HANDOFF_SHIM_FILE " was not found");
}

void *real_driver_open(const char *path, struct error *error)
{
    char marked[sizeof(REAL_DRIVER_PREFIX) + PATH_MAX] = REAL_DRIVER_PREFIX;

    if (!locate(path, marked + strlen(REAL_DRIVER_PREFIX), error))
        return NULL;

    void *driver = dlopen(marked, RTLD_NOW | RTLD_LOCAL);

    if (!driver)
        error_format(error, REASON_NO_DRIVER, "cannot load the driver: %s", dlerror());
    return driver;
}
