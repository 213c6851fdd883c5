/* Each new file takes the access rights of the index, so that whoever could read the cache still
 * can. */
#ifndef WARPGUARD_CACHE_WRITE_RIGHTS_H
#define WARPGUARD_CACHE_WRITE_RIGHTS_H

#include <sys/stat.h>

#include "common/bytes.h"

struct rights {
    uid_t owner;
    gid_t group;
    mode_t mode;
    struct buffer acl; /* empty if it has none */
};

/* Free `rights->acl` after a failure too. */
MUST_CHECK bool rights_read(const char *path, struct rights *rights, struct error *error);
/* `path` is for the message. Only root can keep another owner. */
MUST_CHECK bool rights_apply(const struct rights *rights, int descriptor, const char *path,
                             struct error *error);

#endif
