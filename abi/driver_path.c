#include "abi/driver_path.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/handoff.h"

/* The layout of /etc/ld.so.cache, from glibc's dl-cache.h. No call looks a name up in it. */
#define LOADER_CACHE_MAGIC "glibc-ld.so.cache1.1"
enum {
    LOADER_CACHE_COUNT_AT = 20,
    LOADER_CACHE_HEADER_BYTES = 48,
    LOADER_CACHE_ENTRY_BYTES = 24, /* u32 flags, u32 name, u32 path, and two more fields */
    LOADER_CACHE_X86_64 = 0x0303,
};

static const char *const system_folders[] = {
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
};

typedef bool acceptor(const char *candidate, char found[PATH_MAX]);

bool driver_path_has_name(const char *path)
{
    static const char stem[] = "libcuda.so";
    const char *file = basename(path);

    if (strncmp(file, stem, strlen(stem)) != 0)
        return false;
    file += strlen(stem);
    return file[strspn(file, ".0123456789")] == '\0';
}

bool driver_path_is_shim(const char *path)
{
    char sibling[PATH_MAX + sizeof(HANDOFF_AUDIT_FILE)];

    (void)snprintf(sibling, sizeof(sibling), "%.*s" HANDOFF_AUDIT_FILE,
                   (int)(basename(path) - path), path);
    return access(sibling, F_OK) == 0;
}

/* The loader gives up on a file that is not ELF, and says why, so that one is not passed over. */
static bool is_passed_over(const char *path)
{
    Elf64_Ehdr header = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (file < 0)
        return true;

    bool is_elf = read(file, &header, sizeof(header)) >= (ssize_t)sizeof(Elf32_Ehdr) &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;

    (void)close(file);
    return is_elf && (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64);
}

bool driver_path_accept(const char *candidate, char found[PATH_MAX])
{
    return realpath(candidate, found) && !driver_path_is_shim(found) && !is_passed_over(found);
}

static bool is_in_folder(const char *folder, char found[PATH_MAX])
{
    char candidate[PATH_MAX];

    return snprintf(candidate, PATH_MAX, "%s/" HANDOFF_SHIM_FILE, folder) < PATH_MAX &&
           driver_path_accept(candidate, found);
}

static const char *string_at(struct bytes table, uint32_t offset)
{
    bool ends = offset < table.size && memchr(table.data + offset, '\0', table.size - offset);

    return ends ? (const char *)table.data + offset : "";
}

static bool search_cache_entries(struct bytes file, acceptor *accept, char found[PATH_MAX])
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
            accept(string_at(table, load_u32(entry + 8)), found))
            return true;
    }
    return false;
}

static bool search_loader_cache(acceptor *accept, char found[PATH_MAX])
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

    bool ok = search_cache_entries((struct bytes){data, (size_t)status.st_size}, accept, found);

    (void)munmap(data, (size_t)status.st_size);
    return ok;
}

static bool accept_any(const char *candidate, char found[PATH_MAX])
{
    return realpath(candidate, found);
}

bool driver_path_first_cached(char found[PATH_MAX])
{
    return search_loader_cache(accept_any, found);
}

bool driver_path_search_system(char found[PATH_MAX])
{
    bool is_found = search_loader_cache(driver_path_accept, found);

    for (size_t i = 0; !is_found && i < ARRAY_LENGTH(system_folders); i++)
        is_found = is_in_folder(system_folders[i], found);
    return is_found;
}

/* The loader's list ends in the system's folders, without saying that its cache comes first. */
static unsigned count_before_cache(const Dl_serinfo *list)
{
    unsigned count = list->dls_cnt;

    for (size_t i = ARRAY_LENGTH(system_folders); i-- > 0 && count > 0;)
        count -= strcmp(list->dls_serpath[count - 1].dls_name, system_folders[i]) == 0;
    return count;
}

bool driver_path_search(void *object, char found[PATH_MAX])
{
    Dl_serinfo sizes = {0};
    Dl_serinfo *list =
        dlinfo(object, RTLD_DI_SERINFOSIZE, &sizes) == 0 ? malloc(sizes.dls_size) : NULL;
    bool is_found = false;

    if (!list)
        return false;
    list->dls_size = sizes.dls_size;
    list->dls_cnt = sizes.dls_cnt;

    unsigned count = dlinfo(object, RTLD_DI_SERINFO, list) == 0 ? count_before_cache(list) : 0;

    for (unsigned i = 0; !is_found && i < count; i++)
        is_found = is_in_folder(list->dls_serpath[i].dls_name, found);
    free(list);
    return is_found || driver_path_search_system(found);
}
