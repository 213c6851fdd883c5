/* Closing every file from a number on, which came with glibc 2.34. */
#include_next <spawn.h>

#ifndef WARPGUARD_PACKAGING_BACKPORT_SPAWN_H
#define WARPGUARD_PACKAGING_BACKPORT_SPAWN_H

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#define posix_spawn_file_actions_addclosefrom_np backport_close_from

/* A file that another thread opens after this, without O_CLOEXEC, stays open. */
static inline int backport_close_from(posix_spawn_file_actions_t *actions, int first)
{
    DIR *folder = opendir("/proc/self/fd");
    int cause = folder ? 0 : errno;

    for (const struct dirent *entry; cause == 0 && folder && (entry = readdir(folder));) {
        int file = (int)strtol(entry->d_name, NULL, 10);

        /* One that lies beyond a limit which the program has lowered cannot be named. */
        if (file >= first && posix_spawn_file_actions_addclose(actions, file) == ENOMEM)
            cause = ENOMEM;
    }
    if (folder)
        (void)closedir(folder);
    return cause;
}

#endif
