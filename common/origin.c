#include "common/origin.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CONTAINER_ID_DIGITS = 64,
};

static struct origin origin;

/* Takes the last id in the lines that have `mark`. Docker, containerd, CRI-O and podman agree. */
static bool find_container_id(const char *path, const char *mark)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;

    if (!file)
        return false;
    while (getline(&line, &capacity, file) > 0) {
        for (const char *at = strstr(line, mark) ? line : ""; *at;) {
            size_t length = strspn(at, "0123456789abcdef");

            if (length == CONTAINER_ID_DIGITS)
                (void)snprintf(origin.container, sizeof(origin.container), "%.*s", (int)length, at);
            at += length ? length : 1;
        }
    }
    free(line);
    (void)fclose(file);
    return origin.container[0];
}

static void find_origin(void)
{
    const char *container = getenv("WARPGUARD_CONTAINER");

    (void)gethostname(origin.host, sizeof(origin.host) - 1);
    if (readlink("/proc/self/exe", origin.executable, sizeof(origin.executable) - 1) < 0)
        origin.executable[0] = '\0';
    /* A cgroup namespace hides the id, which then shows in the source of the runtime's own mount.
     */
    if (container && *container)
        (void)snprintf(origin.container, sizeof(origin.container), "%s", container);
    else if (!find_container_id("/proc/self/cgroup", ""))
        (void)find_container_id("/proc/self/mountinfo", " /etc/hostname ");
}

const struct origin *origin_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)pthread_once(&once, find_origin);
    return &origin;
}
