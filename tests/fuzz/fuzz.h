/* What the libFuzzer targets share. */
#ifndef WARPGUARD_TESTS_FUZZ_FUZZ_H
#define WARPGUARD_TESTS_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

/* The path of a file in memory that holds `content` until the next call. */
static inline const char *fuzz_file(struct bytes content)
{
    static int descriptor = -1;
    static char path[32];

    if (descriptor < 0)
        descriptor = memfd_create("input", 0);
    require(ftruncate(descriptor, 0) == 0 &&
            pwrite(descriptor, content.data, content.size, 0) == (ssize_t)content.size);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
    return path;
}

#endif
