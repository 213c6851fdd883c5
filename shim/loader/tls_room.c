#include "shim/loader/tls_room.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/handoff.h"

#define TUNABLES "GLIBC_TUNABLES"
/* The leading zeros tell our own addition from anyone else's. */
#define ADDITION ":" HANDOFF_TLS_TUNABLE "0x000"
#define OWN_FILE "/proc/self/exe"

enum {
    DEFAULT_ROOM_BYTES = 512,
};

static size_t needed_bytes;

static size_t storage_bytes(const struct link_map *library)
{
    Dl_info info;

    if (!dladdr(library->l_ld, &info))
        return 0;

    const ElfW(Ehdr) *header = info.dli_fbase;

    /* Only the first page is sure to be mapped. */
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > (size_t)getpagesize())
        return 0;

    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);

    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_TLS)
            return segments[i].p_memsz + segments[i].p_align;
    return 0;
}

static size_t room_bytes(const char *tunables)
{
    size_t room = DEFAULT_ROOM_BYTES;

    for (const char *at = tunables; (at = strstr(at, HANDOFF_TLS_TUNABLE));) {
        at += strlen(HANDOFF_TLS_TUNABLE);
        room = strtoul(at, NULL, 0);
    }
    return room;
}

/* As the kernel passed them, which differs from `argv` if the loader was run by name. */
static char **read_arguments(void)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    char **words = NULL;
    size_t count = 0;
    struct error ignored;
    bool is_complete = false;

    for (char **word; file && (word = ARRAY_PUSH(words, count, &ignored));) {
        size_t capacity = 0;

        if (getdelim(word, &capacity, '\0', file) < 0) {
            free(*word);
            *word = NULL;
            is_complete = feof(file);
            break;
        }
    }
    if (file)
        (void)fclose(file);
    if (is_complete)
        return words;
    free(words);
    return NULL;
}

/* By the name that it was started under if that is the same file, so `ps` shows no difference. */
static void start_again(char **arguments, char **environment)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
    const char *name = (const char *)getauxval(AT_EXECFN);
    char path[PATH_MAX];
    struct stat named;
    struct stat own;

    if (name && stat(name, &named) == 0 && stat(OWN_FILE, &own) == 0 &&
        named.st_dev == own.st_dev && named.st_ino == own.st_ino)
        (void)execve(name, arguments, environment);
    (void)execve(realpath(OWN_FILE, path) ? path : OWN_FILE, arguments, environment);
}

/* If this returns, the loader goes on, and says so itself if the room is too small. */
static void widen(const char *tunables)
{
    const char *earlier = strstr(tunables, ADDITION);
    int kept = (int)(earlier ? (size_t)(earlier - tunables) : strlen(tunables));
    char *value;

    if (asprintf(&value, "%.*s" ADDITION "%zx", kept, tunables,
                 needed_bytes + HANDOFF_TLS_ROOM_BYTES) < 0)
        return;

    char **arguments = read_arguments();

    if (arguments && setenv(TUNABLES, value, 1) == 0)
        start_again(arguments, environ);
    free(arguments);
    free(value);
}

void tls_room_add(const struct link_map *library)
{
    const char *tunables = getenv(TUNABLES);

    if (!tunables)
        tunables = "";
    needed_bytes += storage_bytes(library);
    if (needed_bytes > room_bytes(tunables))
        widen(tunables);
}

void tls_room_finish(void)
{
    char *tunables = getenv(TUNABLES);
    char *addition = tunables ? strstr(tunables, ADDITION) : NULL;

    if (addition)
        *addition = '\0';
}
