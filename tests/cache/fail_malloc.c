/* Preloaded, it makes allocation number FAIL_ALLOCATION fail, and says so on standard error. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static long remaining;

__attribute__((constructor)) static void start(void)
{
    const char *number = getenv("FAIL_ALLOCATION");

    remaining = number ? strtol(number, NULL, 10) : 0;
}

static bool should_fail(void)
{
    static const char notice[] = "fail_malloc: failing\n";

    if (--remaining != 0 || write(STDERR_FILENO, notice, sizeof(notice) - 1) < 0)
        return false;
    errno = ENOMEM;
    return true;
}

EXPORTED void *malloc(size_t __size)
{
    return should_fail() ? NULL : __libc_malloc(__size);
}

EXPORTED void *calloc(size_t __nmemb, size_t __size)
{
    return should_fail() ? NULL : __libc_calloc(__nmemb, __size);
}

EXPORTED void *realloc(void *__ptr, size_t __size)
{
    return should_fail() ? NULL : __libc_realloc(__ptr, __size);
}
