#include "shim/remedy.h"

#include <link.h>
#include <string.h>

#include "cache/cache.h"
#include "common/file.h"
#include "config/suggest.h"
#include "shim/process.h"

enum {
    COMPARED_BYTES = 4096,
};

/* The shell that the command is pasted into need not have this process's variables. */
static struct suggest_flags flags_in_force(void)
{
    const struct config *config = &process.config;
    const char *cache_origin = config->origins[SETTING_CACHE];
    const char *named = config_named_file();

    return (struct suggest_flags){
        .config = named && config->user_file ? config->user_file : named,
        .cache = cache_origin && cache_origin[0] != '/' ? config->cache : NULL,
        .profile = config->is_overridden[SETTING_PROFILE] ? profile_names[config->profile] : NULL,
        .bounds = config->is_overridden[SETTING_BOUNDS] ? bounds_mode_names[config->bounds] : NULL,
    };
}

struct place {
    uintptr_t address;
    uint64_t file_offset;
};

static int find_place(struct dl_phdr_info *object, size_t size, void *context)
{
    struct place *place = context;

    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t offset = place->address - object->dlpi_addr - segment->p_vaddr;

        if (segment->p_type == PT_LOAD && offset < segment->p_filesz) {
            place->file_offset = segment->p_offset + offset;
            return 1;
        }
    }
    return 0;
}

/* A program can unpack or compile an image into its own static data. */
static bool file_holds(const char *path, struct bytes image)
{
    struct place place = {(uintptr_t)image.data, 0};
    struct buffer stored = {0};
    struct error ignored;

    if (image.size > COMPARED_BYTES)
        image.size = COMPARED_BYTES;

    bool holds = dl_iterate_phdr(find_place, &place) &&
                 file_read_range(path, place.file_offset, image.size, &stored, &ignored) &&
                 bytes_equal(buffer_bytes(&stored), image);

    buffer_free(&stored);
    return holds;
}

static void put_adding(FILE *out, const struct subject *subject, const struct suggest_flags *flags)
{
    char path[PATH_MAX];
    struct error ignored;
    bool has_log = subject->kept && log_expand_path(process.config.log, path, &ignored);

    if (!has_log && !(subject->is_in_source && realpath(subject->source, path) &&
                      (!subject->image.size || file_holds(path, subject->image)))) {
        suggest_put_text(out,
                         "run it once with `warpguard run --mode auto`, or with `--mode diagnostic "
                         "--log FILE` and then `warpguard add --from-log FILE`",
                         flags);
        return;
    }
    (void)fputs("run: warpguard add", out);
    suggest_put_flags(out, "add", flags);
    if (has_log)
        (void)fputs(" --from-log", out);
    else
        (void)fprintf(out, " --arch sm_%u", subject->gpu_sm);
    suggest_put_word(out, path);
}

static const char *fixed_remedy(enum reason reason)
{
    switch (reason) {
    case REASON_NO_DRIVER:
        return "install NVIDIA's driver, or name it in WARPGUARD_DRIVER";
    case REASON_BAD_CONFIG:
    case REASON_CONFIG_LOCKED:
        return "correct the setting, and check it with `warpguard config show`";
    case REASON_UNKNOWN_FUNCTION:
        return "if the program uses CUDA 11, see any refusal above, and run `warpguard inspect` on "
               "it";
    case REASON_UNKNOWN_VARIANT:
        return "use a WarpGuard that knows this version of CUDA";
    case REASON_BAD_IMAGE:
    case REASON_BAD_PTX:
    case REASON_UNSUPPORTED_IMAGE:
        return "rebuild the code as a cubin or as PTX for this GPU";
    case REASON_NO_MEMORY:
        return "free some memory and try again";
    default:
        return cache_remedy(reason) ? cache_remedy(reason) : "run `warpguard doctor`";
    }
}

static void put_fixed(FILE *out, const char *remedy, const struct digest *digest,
                      const struct suggest_flags *flags)
{
    static const char placeholder[] = "DIGEST";
    const char *at = digest ? strstr(remedy, placeholder) : NULL;
    char digest_text[DIGEST_TEXT_BYTES];
    char filled[256];

    if (at) {
        digest_to_text(digest, digest_text);
        (void)snprintf(filled, sizeof(filled), "%.*s%.12s%s", (int)(at - remedy), remedy,
                       digest_text, at + strlen(placeholder));
    }
    suggest_put_text(out, at ? filled : remedy, flags);
}

char *remedy_format(const struct subject *subject, enum reason reason)
{
    const struct suggest_flags flags = flags_in_force();
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    if (cache_is_miss(reason))
        put_adding(out, subject, &flags);
    else
        put_fixed(out, fixed_remedy(reason), subject->digest, &flags);

    bool failed = ferror(out);

    if (fclose(out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
