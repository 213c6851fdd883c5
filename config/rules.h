/* The syntax of rules. What a config's rules allow is asked through config.h. */
#ifndef WARPGUARD_CONFIG_RULES_H
#define WARPGUARD_CONFIG_RULES_H

#include "config/config.h"

/* Fills in all of a zeroed rule but its origin. */
MUST_CHECK bool rule_parse(enum rule_kind kind, const char *text, struct config_rule *rule,
                           struct error *error);

#endif
