/* The input is a wheel or a tar file, which may hold others. */
#include "tests/fuzz/fuzz.h"
#include "tools/unpack.h"

static bool visit(void *context, const struct member *member)
{
    struct spool *spool = context;
    struct error error;
    uint8_t last;

    require(member->name[0] != '/' && member->content.size > 0);
    require(pread(spool->descriptor, &last, 1,
                  (off_t)(member->offset + member->content.size - 1)) == 1 &&
            last == member->content.data[member->content.size - 1]);
    return unpack_each(spool, member->content, visit, spool, &error) || last % 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct spool spool = {0};
    struct error error;

    require(unpack_each(&spool, (struct bytes){data, size}, visit, &spool, &error) ||
            error.reason != REASON_NONE);
    require(spool.depth == 0);
    spool_free(&spool);
    return 0;
}
