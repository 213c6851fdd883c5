#include "image/scan.h"
#include "tests/fuzz/fuzz.h"

static bool check_hit(void *context, const struct scan_hit *hit, struct error *error)
{
    const struct bytes *file = context;
    struct bytes inside;

    (void)error;
    require(hit->image.bytes.size > 0 &&
            bytes_slice(*file, (uint64_t)(hit->image.bytes.data - file->data),
                        hit->image.bytes.size, &inside));
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes file = {data, size};
    struct error error = {0};

    require(scan_file(file, check_hit, &file, &error) || error.reason != REASON_NONE);
    (void)scan_is_program(file);
    return 0;
}
