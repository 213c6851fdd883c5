/* Any text as a manifest: what is read can be written, and then reads back the same. */
#include "manifests/manifest.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct manifest manifest;
    struct manifest copy;
    struct buffer first = {0};
    struct buffer second = {0};
    struct buffer roster = {0};
    struct error error;

    if (!manifest_from_json((struct bytes){data, size}, &manifest, &error))
        return 0;
    require(manifest_to_json(&manifest, size % 2, &first, &error));
    require(manifest_from_json(buffer_bytes(&first), &copy, &error));
    require(manifest_to_json(&copy, size % 2, &second, &error));
    require(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
    require(manifest_to_roster(&manifest, &roster, &error));
    manifest_free(&manifest);
    manifest_free(&copy);
    buffer_free(&first);
    buffer_free(&second);
    buffer_free(&roster);
    return 0;
}
