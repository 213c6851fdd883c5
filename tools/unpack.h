/*
 * The members of wheels, zip files and tar files. They go into one temporary file that has no name,
 * so no path in an archive is ever used, and nothing is left behind.
 */
#ifndef WARPGUARD_TOOLS_UNPACK_H
#define WARPGUARD_TOOLS_UNPACK_H

#include "common/bytes.h"

/* Zero it to start. */
struct spool {
    char path[32]; /* by which this process can open it; empty until it is needed */
    int descriptor;
    uint64_t size_bytes;
    uint64_t budget_bytes; /* what the outermost archive may still unpack to */
    unsigned depth;
};

struct member {
    const char *name;
    struct bytes content; /* valid during the visit */
    uint64_t offset;      /* of the content in the spool */
};

/* Returns whether the member is to stay in the spool. It may call unpack_each() on the content. */
typedef bool member_visitor(void *context, const struct member *member);

/* Visits each regular file that is not empty. Fails with REASON_UNKNOWN_FILE for no such archive.
 */
MUST_CHECK bool unpack_each(struct spool *spool, struct bytes archive, member_visitor *visit,
                            void *context, struct error *error);
void spool_free(struct spool *spool);

#endif
