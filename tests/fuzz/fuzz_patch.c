/* Any bytes as a cubin: reading, planning and patching are safe, and a plan survives its JSON. */
#include "patch/patch.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/in_place.h"
#include "verify/verify.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes cubin = {data, size};
    struct manifest manifest;
    struct manifest copy;
    struct buffer patched = {0};
    struct buffer json = {0};
    struct error error;

    if (!patch_plan(cubin, (enum profile)(size % PROFILE_COUNT), NULL, &manifest, &error))
        return 0;
    require(manifest_to_json(&manifest, false, &json, &error));
    if (manifest_from_json(buffer_bytes(&json), &copy, &error)) {
        if (patch_apply(cubin, &manifest, &patched, &error))
            require(verify_patch(cubin, buffer_bytes(&patched), &manifest, &error) ==
                    verify_patch(cubin, buffer_bytes(&patched), &copy, &error));
        manifest_free(&copy);
    }
    manifest_free(&manifest);
    buffer_free(&patched);
    buffer_free(&json);
    return 0;
}
