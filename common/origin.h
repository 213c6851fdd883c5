/* Where this process runs, for its events. */
#ifndef WARPGUARD_COMMON_ORIGIN_H
#define WARPGUARD_COMMON_ORIGIN_H

#include <limits.h>

/* What is not known is empty. */
struct origin {
    char host[HOST_NAME_MAX + 1];
    char container[256];
    char executable[PATH_MAX];
};

/* Found at the first call. */
const struct origin *origin_get(void);

#endif
