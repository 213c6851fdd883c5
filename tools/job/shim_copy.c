#include "tools/job/shim_copy.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "abi/handoff.h"
#include "common/file.h"
#include "tools/shim_folder.h"

#define LINK_FILE "libcuda.so"

static const char *const libraries[] = {HANDOFF_SHIM_FILE, HANDOFF_AUDIT_FILE};

static bool copy_library(const char *original, int folder, const char *name)
{
    char path[2 * PATH_MAX];
    struct bytes content;
    struct error ignored;

    snprintf(path, sizeof(path), "%s/%s", original, name);
    if (!file_map(path, &content, &ignored))
        return false;

    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = file >= 0 &&
              file_write_calmly(file, content.data, content.size) == (ssize_t)content.size &&
              fchmod(file, 0755) == 0;

    if (file >= 0)
        close(file);
    file_unmap(&content);
    return ok;
}

static bool fill(const char *original, const char *path)
{
    char helper[2 * PATH_MAX];
    struct error ignored;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = folder >= 0;

    snprintf(helper, sizeof(helper), "%s/" HANDOFF_HELPER_FILE, original);
    for (size_t i = 0; ok && i < ARRAY_LENGTH(libraries); i++)
        ok = copy_library(original, folder, libraries[i]);
    ok = ok && symlinkat(HANDOFF_SHIM_FILE, folder, LINK_FILE) == 0 &&
         symlinkat(helper, folder, HANDOFF_HELPER_FILE) == 0 && fchmod(folder, 0755) == 0;
    if (folder >= 0)
        close(folder);
    /* This fails on a file system that allows no programs. */
    return ok && handoff_inject(path, &ignored);
}

void shim_copy_make(const char *original, struct shim_copy *copy)
{
    /* The path can outlive the copy, so only root must be able to make it again. */
    static const char *const places[] = {"/run", "/var/cache"};
    struct error ignored;
    bool is_needed = geteuid() == 0 && !shim_check_access(original, false, &ignored);

    for (size_t i = 0; is_needed && i < ARRAY_LENGTH(places); i++) {
        snprintf(copy->folder, sizeof(copy->folder), "%s/warpguard-shim-XXXXXX", places[i]);
        if (!mkdtemp(copy->folder))
            continue;
        if (fill(original, copy->folder))
            return;
        shim_copy_remove(copy);
    }
    copy->folder[0] = '\0';
}

void shim_copy_remove(const struct shim_copy *copy)
{
    int folder = open(copy->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(libraries); i++)
        unlinkat(folder, libraries[i], 0);
    unlinkat(folder, LINK_FILE, 0);
    unlinkat(folder, HANDOFF_HELPER_FILE, 0);
    close(folder);
    rmdir(copy->folder);
}
