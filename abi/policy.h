/* The words in which policy is stated: profiles, site classes and outcomes. */
#ifndef WARPGUARD_ABI_POLICY_H
#define WARPGUARD_ABI_POLICY_H

#include "abi/bounds.h"
#include "common/error.h"

enum profile {
    PROFILE_FULL,
    PROFILE_BACKWARD,
    PROFILE_FORWARD,
    PROFILE_SHARED, /* `full`, and function pointers may cross modules */
    PROFILE_COUNT,
};

enum site_class {
    SITE_RETURN,
    SITE_INDIRECT_CALL,
    SITE_INDIRECT_BRANCH,
    SITE_DIRECT_CALL,
    SITE_MODULE, /* stands for a module with no dynamic transfer, or one that cannot be read */
    SITE_CLASS_COUNT,
};

enum outcome {
    OUTCOME_PROTECTED,
    OUTCOME_FIXED_EDGE,
    OUTCOME_UNSUPPORTED,
    OUTCOME_PROFILE_EXCLUDED,
    OUTCOME_FALLBACK,
    OUTCOME_NO_SURFACE,
    OUTCOME_COUNT,
};

/* Why a site or an access is a gap. Rules name these, so a released name keeps its meaning. */
enum gap_reason {
    GAP_UNKNOWN_ARCH,
    GAP_UNKNOWN_METADATA,
    GAP_UNKNOWN_FLOW,
    GAP_UNKNOWN_CONTINUATION,
    GAP_OPERAND_FORM,
    GAP_NO_TARGET,
    GAP_PROFILE,
    GAP_IMMOVABLE,
    GAP_NO_PARAMETER,
    GAP_NO_ROOM,
    GAP_UNKNOWN_EXTENT,
    GAP_REASON_COUNT,
};

extern const char *const gap_reason_names[GAP_REASON_COUNT];
extern const char *const profile_names[PROFILE_COUNT];
extern const char *const site_class_names[SITE_CLASS_COUNT];
extern const char *const outcome_names[OUTCOME_COUNT];
extern const char *const bounds_mode_names[BOUNDS_MODE_COUNT];
extern const char *const access_space_names[ACCESS_SPACE_COUNT];
extern const char *const access_outcome_names[ACCESS_OUTCOME_COUNT];

/* Finds `name` in a table such as those above, in any letter case. */
MUST_CHECK bool name_lookup(const char *const *names, unsigned count, const char *name,
                            unsigned *index);

bool outcome_is_gap(enum outcome outcome);
/* The name for the `reason` of a gap in any release's manifest, or NULL if it has none. */
const char *gap_reason_name(const char *sentence);
bool profile_covers(enum profile profile, enum site_class site_class);

#endif
