#include "image/ptx_flags.h"

#include <stdio.h>
#include <string.h>

#define VALUE_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyz,"

/* From `ptxas --help`. */
static const struct {
    const char *name;
    const char *short_name;
    bool has_value;
} spellings[PTX_FLAG_COUNT] = {
    [PTX_FLAG_MAX_REGISTERS] = {"maxrregcount", "maxrregcount", true},
    [PTX_FLAG_FUNCTION_MAX_REGISTERS] = {"device-function-maxrregcount", "func-maxrregcount", true},
    [PTX_FLAG_REGISTER_USAGE] = {"register-usage-level", "regUsageLevel", true},
    [PTX_FLAG_MAX_THREADS] = {"maxntid", "maxntid", true},
    [PTX_FLAG_MIN_BLOCKS] = {"minnctapersm", "minnctapersm", true},
    [PTX_FLAG_OVERRIDE_DIRECTIVES] = {"override-directive-values", "override-directive-values"},
    [PTX_FLAG_OPTIMIZATION] = {"opt-level", "O", true},
    [PTX_FLAG_EXPENSIVE_OPTIMIZATIONS] = {"allow-expensive-optimizations",
                                          "allow-expensive-optimizations", true},
    [PTX_FLAG_FAST_COMPILE] = {"Ofast-compile", "Ofc", true},
    [PTX_FLAG_FMAD] = {"fmad", "fmad", true},
    [PTX_FLAG_DEBUG] = {"device-debug", "g"},
    [PTX_FLAG_KEEP_BLOCKS] = {"dont-merge-basicblocks", "no-bb-merge"},
    [PTX_FLAG_RETURN_AT_END] = {"return-at-end", "ret-end"},
    [PTX_FLAG_LOAD_CACHE] = {"def-load-cache", "dlcm", true},
    [PTX_FLAG_STORE_CACHE] = {"def-store-cache", "dscm", true},
    [PTX_FLAG_FORCE_LOAD_CACHE] = {"force-load-cache", "flcm", true},
    [PTX_FLAG_FORCE_STORE_CACHE] = {"force-store-cache", "fscm", true},
    [PTX_FLAG_POSITION_INDEPENDENT] = {"position-independent-code", "pic", true},
    [PTX_FLAG_NO_OPTIMIZER_CONSTANTS] = {"disable-optimizer-constants", "disable-optimizer-consts"},
    [PTX_FLAG_FLOAT_ATOMICS] = {"optimize-float-atomics", "opt-fp-atomics"},
    [PTX_FLAG_LEGACY_BARRIERS] = {"legacy-bar-warp-wide-behavior", "legacy-bar-warp-wide-behavior"},
    [PTX_FLAG_STACK_PROTECTOR] = {"device-stack-protector", "device-stack-protector", true},
    [PTX_FLAG_STACK_BOUNDS] = {"sp-bounds-check", "sp-bounds-check"},
    [PTX_FLAG_ERRORS_AT_EXIT] = {"make-errors-visible-at-exit", "make-errors-visible-at-exit"},
};

/* A word that is too long is cut, and is then no flag's name and no value. */
static bool take_word(struct bytes *line, char word[PTX_FLAG_WORD_BYTES])
{
    size_t length = 0;

    for (; line->size > 0 && (length == 0 || line->data[0] > ' '); line->data++, line->size--)
        if (line->data[0] > ' ' && length < PTX_FLAG_WORD_BYTES - 1)
            word[length++] = (char)line->data[0];
    word[length] = '\0';
    return length > 0;
}

/* What follows the flag's name in the word: nothing, or its value. NULL if it is another word. */
static const char *match(const char *word, enum ptx_flag flag)
{
    bool is_long = strncmp(word, "--", 2) == 0;
    const char *name = is_long ? spellings[flag].name : spellings[flag].short_name;
    const char *rest = word + (is_long ? 2 : 1);

    if (word[0] != '-' || strncmp(rest, name, strlen(name)) != 0)
        return NULL;
    rest += strlen(name);
    if (*rest == '=')
        return rest + 1;
    return !*rest || (strcmp(name, "O") == 0 && *rest >= '0' && *rest <= '9') ? rest : NULL;
}

void ptx_flags_read(struct bytes line, struct ptx_flags *flags)
{
    char word[PTX_FLAG_WORD_BYTES];

    *flags = (struct ptx_flags){0};
    while (take_word(&line, word)) {
        enum ptx_flag flag = 0;
        const char *value = NULL;

        while (flag < PTX_FLAG_COUNT && !(value = match(word, flag)))
            flag++;
        if (!value)
            continue;
        if (!spellings[flag].has_value)
            value = "1";
        else if (!*value && take_word(&line, word))
            value = word;
        if (strlen(value) < PTX_FLAG_VALUE_BYTES && !value[strspn(value, VALUE_CHARACTERS)])
            memcpy(flags->values[flag], value, strlen(value) + 1);
    }
}

bool ptx_flags_are_empty(const struct ptx_flags *flags)
{
    for (size_t i = 0; i < PTX_FLAG_COUNT; i++)
        if (flags->values[i][0])
            return false;
    return true;
}

void ptx_flags_set(struct ptx_flags *flags, enum ptx_flag flag, uint32_t value)
{
    (void)snprintf(flags->values[flag], PTX_FLAG_VALUE_BYTES, "%u", value);
}

bool ptx_flags_spell(const struct ptx_flags *flags, enum ptx_flag flag,
                     char word[PTX_FLAG_WORD_BYTES])
{
    (void)snprintf(word, PTX_FLAG_WORD_BYTES, spellings[flag].has_value ? "--%s=%s" : "--%s",
                   spellings[flag].name, flags->values[flag]);
    return flags->values[flag][0];
}
