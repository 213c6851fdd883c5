/* Each setting's names, default and values. How the layers combine is in config.c. */
#ifndef WARPGUARD_CONFIG_SETTINGS_H
#define WARPGUARD_CONFIG_SETTINGS_H

#include "config/config.h"

/* NULL for a setting that has none. */
extern const char *const setting_flags[SETTING_COUNT];
extern const char *const setting_defaults[SETTING_COUNT];

bool setting_is_path(enum setting setting);

/* Returns the one spelling of the value, to free, and its number if it has one. */
MUST_CHECK char *setting_parse(enum setting setting, const char *text, unsigned *number,
                               struct error *error);

/* Takes `value`. */
void setting_store(struct config *config, enum setting setting, char *value, unsigned number);

#endif
