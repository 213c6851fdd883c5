/* Commands that people paste from a message, and that must then mean the same cache and policy. */
#ifndef WARPGUARD_CONFIG_SUGGEST_H
#define WARPGUARD_CONFIG_SUGGEST_H

#include <stdio.h>

/* The arguments of --config, --cache, --profile and --bounds. Each may be NULL. */
struct suggest_flags {
    const char *config;
    const char *cache;
    const char *profile;
    const char *bounds;
};

/* A space, and then `word` as a shell would read it back. */
void suggest_put_word(FILE *out, const char *word);

/* Those of the flags that `command`, which starts with a subcommand's name, takes. */
void suggest_put_flags(FILE *out, const char *command, const struct suggest_flags *flags);

/* `text`, with the flags at the end of each `warpguard ...` in backquotes that lacks them. */
void suggest_put_text(FILE *out, const char *text, const struct suggest_flags *flags);

#endif
