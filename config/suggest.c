#include "config/suggest.h"

#include <string.h>

#include "common/log.h"

#define OPENING "`warpguard "

void suggest_put_word(FILE *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_%";
    const char *quote = word[strspn(word, plain)] ? "'" : "";

    (void)fprintf(out, " %s", quote);
    while (*word) {
        size_t length = log_printable_length(word);

        /* A message would show the first as '?', and the second ends a command in one. */
        if (length == 0 || *word == '`')
            (void)fprintf(out, "'$'\\%03o''", (unsigned char)*word);
        else if (*word == '\'')
            (void)fputs("'\\''", out);
        else
            (void)fwrite(word, 1, length, out);
        word += length ? length : 1;
    }
    (void)fputs(quote, out);
}

static void put_flag(FILE *out, const char *flag, const char *value)
{
    if (value) {
        (void)fputs(flag, out);
        suggest_put_word(out, value);
    }
}

void suggest_put_flags(FILE *out, const char *command, const struct suggest_flags *flags)
{
    static const char *const with_profile[] = {"add", "config", "explain", "manifest", "run"};

    put_flag(out, " --config", flags->config);
    put_flag(out, " --cache", flags->cache);
    for (size_t i = 0; i < ARRAY_LENGTH(with_profile); i++)
        if (strncmp(command, with_profile[i], strlen(with_profile[i])) == 0) {
            put_flag(out, " --profile", flags->profile);
            put_flag(out, " --bounds", flags->bounds);
        }
}

static bool has_flags(const char *command, const char *end)
{
    static const char *const names[] = {" --config ", " --cache ", " --profile ", " --bounds "};

    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (memmem(command, (size_t)(end - command), names[i], strlen(names[i])))
            return true;
    return false;
}

void suggest_put_text(FILE *out, const char *text, const struct suggest_flags *flags)
{
    for (;;) {
        const char *opening = strstr(text, OPENING);
        const char *end = opening ? strchr(opening + 1, '`') : NULL;

        if (!end)
            break;
        (void)fwrite(text, 1, (size_t)(end - text), out);
        if (!has_flags(opening, end))
            suggest_put_flags(out, opening + strlen(OPENING), flags);
        (void)fputc('`', out);
        text = end + 1;
    }
    (void)fputs(text, out);
}
