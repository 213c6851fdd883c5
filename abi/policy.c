#include "abi/policy.h"

#include <strings.h>

const char *const profile_names[PROFILE_COUNT] = {"full", "backward", "forward"};

const char *const site_class_names[SITE_CLASS_COUNT] = {
    "return", "indirect-call", "indirect-branch", "direct-call", "module",
};

const char *const outcome_names[OUTCOME_COUNT] = {
    "protected", "fixed-edge", "unsupported", "profile-excluded", "fallback", "no-surface",
};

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
    if (profile == PROFILE_FULL)
        return true;
    return (profile == PROFILE_BACKWARD) == (site_class == SITE_RETURN);
}
