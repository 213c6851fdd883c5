#include "tools/shim_folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/handoff.h"
#include "common/file.h"
#include "tools/embedded.h"

/* The places are relative to the command, so a build or an installed tree works wherever it is put.
 */
bool shim_find(char folder[PATH_MAX], struct error *error)
{
    static const char *const places[] = {"../shim", INSTALLED_SHIM_FOLDER};
    char command[PATH_MAX];
    char candidate[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", command))
        return file_error(error, "resolve", "/proc/self/exe");
    *basename(command) = '\0';
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        snprintf(candidate, sizeof(candidate), "%s%s", command, places[i]);
        if (realpath(candidate, folder))
            return true;
    }
    return error_set(error, REASON_NO_SHIM, "the shim's folder %.400s is missing; install again",
                     candidate);
}

/* Checks the file, and each folder above it. Cuts `path` as it goes. */
static bool check_path(char *path, bool only_root_writes, struct error *error)
{
    while (*path) {
        struct stat status;

        if (stat(path, &status) != 0)
            return file_error(error, "read", path);
        if (!(status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)))
            return error_set(error, REASON_NO_SHIM, "not every user can read %s", path);
        if (only_root_writes && (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH)))
            return error_set(error, REASON_NO_SHIM, "others than root can change %s", path);
        *strrchr(path, '/') = '\0';
    }
    return true;
}

bool shim_check_access(const char *folder, bool only_root_writes, struct error *error)
{
    static const char *const names[] = {HANDOFF_SHIM_FILE, HANDOFF_AUDIT_FILE};
    char path[2 * PATH_MAX];

    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        snprintf(path, sizeof(path), "%s/%s", folder, names[i]);
        if (!check_path(path, only_root_writes, error))
            return false;
    }
    return true;
}
