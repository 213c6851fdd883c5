/* gettid(), which came with glibc 2.30. */
#include_next <unistd.h>

#ifndef WARPGUARD_PACKAGING_BACKPORT_UNISTD_H
#define WARPGUARD_PACKAGING_BACKPORT_UNISTD_H

#include <sys/syscall.h>

#define gettid() ((pid_t)syscall(SYS_gettid))

#endif
