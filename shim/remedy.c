#include "shim/remedy.h"

#include <stdio.h>
#include <string.h>

#include "cache/cache.h"
#include "common/log.h"
#include "shim/process.h"

static void append(char text[REMEDY_BYTES], const char *more)
{
    size_t length = strlen(text);

    (void)snprintf(text + length, REMEDY_BYTES - length, "%s", more);
}

/* People paste the command into a shell. */
static void append_word(char text[REMEDY_BYTES], const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_";
    const char *quote = word[strspn(word, plain)] ? "'" : "";

    append(text, " ");
    append(text, quote);
    for (const char *at = word; *at; at++)
        append(text, *at == '\'' ? "'\\''" : (const char[]){*at, '\0'});
    append(text, quote);
}

static void append_add_command(char text[REMEDY_BYTES])
{
    append(text, "run: warpguard add");
    if (process.config.origins[SETTING_CACHE]) {
        append(text, " --cache");
        append_word(text, process.config.cache);
    }
    if (process.config.profile != PROFILE_FULL) {
        append(text, " --profile");
        append_word(text, profile_names[process.config.profile]);
    }
}

static void describe_adding(const struct subject *subject, char text[REMEDY_BYTES])
{
    char word[PATH_MAX];
    struct error ignored;

    if (subject->kept && log_expand_path(process.config.log, word, &ignored)) {
        append_add_command(text);
        append(text, " --from-log");
        append_word(text, word);
    } else if (subject->is_in_source) {
        (void)snprintf(word, sizeof(word), " --arch sm_%u", subject->gpu_sm);
        append_add_command(text);
        append(text, word);
        append_word(text, subject->source);
    } else {
        append(text, "run it once with `warpguard run --mode auto`, or with `--mode diagnostic "
                     "--log FILE` and then `warpguard add --from-log FILE`");
    }
}

static const char *fixed_remedy(enum reason reason)
{
    switch (reason) {
    case REASON_NO_DRIVER:
        return "install NVIDIA's driver, or name it in WARPGUARD_DRIVER";
    case REASON_BAD_CONFIG:
    case REASON_CONFIG_LOCKED:
        return "correct the setting, and check it with: warpguard config show";
    case REASON_UNKNOWN_FUNCTION:
        return "if the program uses CUDA 11 or older, rebuild it with CUDA 12 or later";
    case REASON_UNKNOWN_VARIANT:
        return "use a WarpGuard that knows this version of CUDA";
    case REASON_BAD_IMAGE:
    case REASON_BAD_PTX:
    case REASON_UNSUPPORTED_IMAGE:
        return "rebuild the code as a cubin or as PTX for this GPU";
    case REASON_NO_MEMORY:
        return "free some memory and try again";
    default:
        return cache_remedy(reason) ? cache_remedy(reason) : "run: warpguard doctor";
    }
}

static void append_with_digest(char text[REMEDY_BYTES], const char *remedy,
                               const struct digest *digest)
{
    static const char placeholder[] = "DIGEST";
    const char *at = digest ? strstr(remedy, placeholder) : NULL;
    char digest_text[DIGEST_TEXT_BYTES];

    if (!at) {
        append(text, remedy);
        return;
    }
    digest_to_text(digest, digest_text);
    (void)snprintf(text, REMEDY_BYTES, "%.*s%.12s%s", (int)(at - remedy), remedy, digest_text,
                   at + strlen(placeholder));
}

void remedy_format(const struct subject *subject, enum reason reason, char text[REMEDY_BYTES])
{
    text[0] = '\0';
    if (cache_is_miss(reason))
        describe_adding(subject, text);
    else
        append_with_digest(text, fixed_remedy(reason), subject->digest);
}
