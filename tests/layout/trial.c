/*
 * Linked around patch_plan, this makes a build of the command that moves all code. The variable
 * WARPGUARD_TEST_TRIAL holds a `struct trial`, such as "nop 126 1".
 */
#include "patch/patch.h"
#include "tests/layout/plan_moves.h"

#include <string.h>

__typeof__(patch_plan) plain_plan __asm__("__real_patch_plan");
__typeof__(patch_plan) trial_plan __asm__("__wrap_patch_plan");

static bool read_trial(struct trial *trial, struct error *error)
{
    const char *text = getenv("WARPGUARD_TEST_TRIAL");

    for (unsigned i = 0; text && i < INSERT_COUNT; i++) {
        size_t length = strlen(insertion_names[i]);
        char *rest;

        if (strncmp(text, insertion_names[i], length) != 0)
            continue;
        trial->insertion = i;
        trial->spaces = (uint32_t)strtoul(text + length, &rest, 10);
        trial->stride = (uint32_t)strtoul(rest, NULL, 10);
        if (trial->stride)
            return true;
    }
    return error_set(error, REASON_PATCH_FAILED, "WARPGUARD_TEST_TRIAL names no trial");
}

bool trial_plan(struct bytes cubin, enum profile profile, enum bounds_mode bounds,
                const struct manifest *reviewed, struct manifest *manifest, struct error *error)
{
    struct trial trial;

    if (!read_trial(&trial, error) ||
        !plain_plan(cubin, profile, bounds, reviewed, manifest, error))
        return false;
    if (plan_moves(cubin, trial, manifest, error))
        return true;
    manifest_free(manifest);
    return false;
}
