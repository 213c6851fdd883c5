#include "abi/policy.h"

#include <string.h>
#include <strings.h>

const char *const profile_names[PROFILE_COUNT] = {"full", "backward", "forward", "shared"};

const char *const site_class_names[SITE_CLASS_COUNT] = {
    "return", "indirect-call", "indirect-branch", "direct-call", "module",
};

const char *const outcome_names[OUTCOME_COUNT] = {
    "protected", "fixed-edge", "unsupported", "profile-excluded", "fallback", "no-surface",
};

const char *const bounds_mode_names[BOUNDS_MODE_COUNT] = {"off", "writes", "all"};
const char *const access_space_names[ACCESS_SPACE_COUNT] = {"global", "shared", "local", "generic"};

const char *const access_outcome_names[ACCESS_OUTCOME_COUNT] = {
    "bounded",
    "proved",
    "confined",
    "unchecked",
};

const char *const gap_reason_names[GAP_REASON_COUNT] = {
    [GAP_UNKNOWN_ARCH] = "unknown-arch",
    [GAP_UNKNOWN_METADATA] = "unknown-metadata",
    [GAP_UNKNOWN_FLOW] = "unknown-flow",
    [GAP_UNKNOWN_CONTINUATION] = "unknown-continuation",
    [GAP_OPERAND_FORM] = "operand-form",
    [GAP_NO_TARGET] = "no-target",
    [GAP_PROFILE] = "profile",
    [GAP_IMMOVABLE] = "immovable",
    [GAP_NO_PARAMETER] = "no-parameter",
    [GAP_NO_ROOM] = "no-room",
    [GAP_UNKNOWN_EXTENT] = "unknown-extent",
};

/* Stored manifests keep their wording, so a row stays when the patcher stops writing it. */
static const struct {
    enum gap_reason reason;
    const char *sentence;
} gap_sentences[] = {
    {GAP_UNKNOWN_ARCH, "an architecture that has no decoder"},
    {GAP_UNKNOWN_METADATA, "metadata that is not understood"},
    {GAP_UNKNOWN_FLOW, "an unknown control-flow instruction"},
    {GAP_UNKNOWN_FLOW, "a direct call names no function"},
    {GAP_UNKNOWN_FLOW, "a branch leaves its function"},
    {GAP_UNKNOWN_FLOW, "an indirect branch has no list of targets"},
    {GAP_UNKNOWN_FLOW, "a function runs past its end"},
    {GAP_UNKNOWN_CONTINUATION, "a call passes a continuation other than its own"},
    {GAP_UNKNOWN_CONTINUATION, "the continuation cannot be followed to the function's entry"},
    {GAP_UNKNOWN_CONTINUATION, "a return in a kernel's own body"},
    {GAP_OPERAND_FORM, "an operand form that has no check"},
    {GAP_OPERAND_FORM, "the target is relative to an unknown base"},
    {GAP_OPERAND_FORM, "the target is not in a pair of registers"},
    {GAP_NO_TARGET, "no function of this module can be its target"},
    {GAP_PROFILE, "the profile leaves it out"},
    {GAP_IMMOVABLE, "its function cannot be moved to make room for a check"},
    {GAP_NO_PARAMETER, "it may reach the driver's memory for a launch from the device"},
    {GAP_NO_PARAMETER, "a kernel that reaches it cannot take the private parameter"},
    {GAP_NO_ROOM, "nothing may be inserted before it"},
    {GAP_NO_ROOM, "no registers can be borrowed for its check"},
    {GAP_UNKNOWN_EXTENT, "a bulk copy whose extent is not known"},
};

const char *gap_reason_name(const char *sentence)
{
    for (size_t i = 0; sentence && i < ARRAY_LENGTH(gap_sentences); i++)
        if (strcmp(gap_sentences[i].sentence, sentence) == 0)
            return gap_reason_names[gap_sentences[i].reason];
    return NULL;
}

bool name_lookup(const char *const *names, unsigned count, const char *name, unsigned *index)
{
    for (unsigned i = 0; i < count; i++) {
        if (strcasecmp(names[i], name) == 0) {
            *index = i;
            return true;
        }
    }
    return false;
}

bool outcome_is_gap(enum outcome outcome)
{
    return outcome == OUTCOME_UNSUPPORTED || outcome == OUTCOME_PROFILE_EXCLUDED ||
           outcome == OUTCOME_FALLBACK;
}

bool profile_covers(enum profile profile, enum site_class site_class)
{
    if (profile == PROFILE_FULL || profile == PROFILE_SHARED)
        return true;
    return (profile == PROFILE_BACKWARD) == (site_class == SITE_RETURN);
}
