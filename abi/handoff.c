#include "abi/handoff.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    AUDIT_PATH_LIMIT = 254, /* the loader drops a longer LD_AUDIT entry without a word */
};

const char *const tally_counter_names[TALLY_COUNTER_COUNT] = {
    [TALLY_PROCESSES] = "processes",
    [TALLY_MODULES] = "modules",
    [TALLY_PATCHED_MODULES] = "patched_modules",
    [TALLY_LAUNCHES] = "launches",
    [TALLY_PATCHED_LAUNCHES] = "patched_launches",
    [TALLY_REFUSALS] = "refusals",
    [TALLY_FINDINGS] = "findings",
    [TALLY_TRAPPED] = "violations_trapped",
    [TALLY_CONTINUED] = "violations_continued",
    [TALLY_ALLOCATIONS] = "allocations",
    [TALLY_SHARING] = "allocations_sharing",
    [TALLY_UNFENCED] = "allocations_unfenced",
    [TALLY_STALE_ARGUMENTS] = "stale_arguments",
};

uint64_t tally_read(const struct tally *tally, enum tally_counter counter)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < TALLY_STRIPES; i++)
        sum += atomic_load_explicit(&tally->stripes[i].counts[counter], memory_order_relaxed);
    return sum;
}

/* NULL unless `file` is a tally of this version. */
static struct tally *map_tally(int file)
{
    struct stat status;
    uint64_t version;

    if (fstat(file, &status) != 0 || status.st_size != sizeof(struct tally) ||
        pread(file, &version, sizeof(version), 0) != sizeof(version) || version != TALLY_VERSION)
        return NULL;

    void *tally = mmap(NULL, sizeof(struct tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    return tally == MAP_FAILED ? NULL : tally;
}

struct tally *tally_create(char path[PATH_MAX], struct error *error)
{
    static const struct tally empty = {.version = TALLY_VERSION};
    const char *folder = getenv("TMPDIR");

    if (!folder || folder[0] != '/')
        folder = P_tmpdir;
    (void)snprintf(path, PATH_MAX, "%s/warpguard-tally-XXXXXX", folder);

    int file = mkostemp(path, O_CLOEXEC);
    struct tally *tally = NULL;

    /* Written in full, since counting in a hole of a full disk would raise SIGBUS. */
    if (file >= 0 && write(file, &empty, sizeof(empty)) == sizeof(empty) &&
        setenv(HANDOFF_TALLY_VARIABLE, path, 1) == 0)
        tally = map_tally(file);
    if (!tally)
        error_format(error, REASON_IO, "cannot make a tally file in %s: %s", folder,
                     strerror(errno));
    if (file >= 0 && !tally)
        (void)unlink(path);
    if (file >= 0)
        (void)close(file);
    return tally;
}

struct tally *tally_attach(const char *path, struct error *error)
{
    int file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);

    if (file < 0) {
        error_format(error, REASON_IO, "cannot open %s: %s", path, strerror(errno));
        return NULL;
    }

    struct tally *tally = map_tally(file);

    (void)close(file);
    if (!tally)
        error_format(error, REASON_IO, "%s is not a tally file of this WarpGuard", path);
    return tally;
}

static bool try_library(const char *folder, const char *name, const char *symbol,
                        char path[PATH_MAX], struct error *error)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return error_set(error, REASON_NO_SHIM, "the path of %s is too long", name);

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    bool ok = library && dlsym(library, symbol);

    if (!ok)
        error_format(error, REASON_NO_SHIM, "cannot load the shim: %s", dlerror());
    if (library)
        (void)dlclose(library);
    return ok;
}

/* Puts `item` first in a list of the loader's, unless it is first already. */
static bool prepend_to_variable(const char *name, const char *item, struct error *error)
{
    const char *old = getenv(name);
    char *value;

    if (!old)
        old = "";
    if (strcspn(old, ":") == strlen(item) && strncmp(old, item, strlen(item)) == 0)
        return true;
    if (asprintf(&value, "%s%s%s", item, *old ? ":" : "", old) < 0)
        return error_no_memory(error);

    bool ok = setenv(name, value, 1) == 0;

    free(value);
    return ok || error_no_memory(error);
}

/*
 * With an audit library, the loader fixes the size of static thread-local storage before it has
 * seen the program's libraries, and one such as jemalloc no longer fits. A setting of the user's
 * comes later in the list, and wins.
 */
#define ROOM_FOR_TLS "glibc.rtld.optional_static_tls=4096"

bool handoff_inject(const char *folder, struct error *error)
{
    char absolute[PATH_MAX];
    char shim[PATH_MAX];
    char audit[PATH_MAX];

    if (!realpath(folder, absolute))
        return error_set(error, REASON_NO_SHIM, "cannot find the shim's folder %s: %s", folder,
                         strerror(errno));
    if (!try_library(absolute, HANDOFF_SHIM_FILE, "cuInit", shim, error) ||
        !try_library(absolute, HANDOFF_AUDIT_FILE, "la_objsearch", audit, error))
        return false;
    if (strpbrk(absolute, ":;$") || strlen(audit) > AUDIT_PATH_LIMIT)
        return error_set(error, REASON_NO_SHIM,
                         "the dynamic loader cannot take a path that is over %d bytes or has ':', "
                         "';' or '$' in it: move the shim out of %s",
                         AUDIT_PATH_LIMIT, absolute);

    /* LD_AUDIT catches every route. The search path still serves a child that loses it. */
    return prepend_to_variable("LD_AUDIT", audit, error) &&
           prepend_to_variable("GLIBC_TUNABLES", ROOM_FOR_TLS, error) &&
           prepend_to_variable("LD_LIBRARY_PATH", absolute, error);
}
