/* The words in which policy is stated: profiles, site classes and outcomes. */
#ifndef WARPGUARD_ABI_POLICY_H
#define WARPGUARD_ABI_POLICY_H

#include "common/error.h"

enum profile {
    PROFILE_FULL,
    PROFILE_BACKWARD,
    PROFILE_FORWARD,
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

extern const char *const profile_names[PROFILE_COUNT];
extern const char *const site_class_names[SITE_CLASS_COUNT];
extern const char *const outcome_names[OUTCOME_COUNT];

/* Finds `name` in a table such as those above, in any letter case. */
MUST_CHECK bool name_lookup(const char *const *names, unsigned count, const char *name,
                            unsigned *index);

bool outcome_is_gap(enum outcome outcome);
bool profile_covers(enum profile profile, enum site_class site_class);

#endif
