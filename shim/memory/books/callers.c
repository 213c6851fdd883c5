#include "shim/memory/books/callers.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <inttypes.h>
#include <link.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

void callers_capture(struct callers *callers)
{
    *callers = (struct callers){0};
    (void)backtrace(callers->frames, CALLERS_FRAMES);
}

static int compare_callers(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct callers));
}

const struct callers *callers_keep(struct callers_store *store, const struct callers *callers)
{
    struct callers *const *known = tfind(callers, &store->root, compare_callers);

    if (known)
        return *known;

    struct callers *copy = malloc(sizeof(*copy));

    if (!copy)
        return NULL;
    *copy = *callers;
    if (tsearch(copy, &store->root, compare_callers))
        return copy;
    free(copy);
    return NULL;
}

/* NULL if the address is in no file, as after a dlclose(). */
static const struct link_map *find_file(const void *address, Dl_info *info)
{
    void *file = NULL;

    return dladdr1(address, info, &file, RTLD_DL_LINKMAP) ? file : NULL;
}

static void append_frame(const char *call, char text[CALLERS_TEXT_BYTES])
{
    size_t length = strlen(text);
    const char *joint = length ? " < " : "";
    Dl_info info;
    const struct link_map *file = find_file(call, &info);

    if (!file) {
        (void)snprintf(text + length, CALLERS_TEXT_BYTES - length, "%s%p", joint,
                       (const void *)call);
        return;
    }
    (void)snprintf(text + length, CALLERS_TEXT_BYTES - length, "%s%s+0x%" PRIxPTR "%s%.60s%s",
                   joint, basename(info.dli_fname), (uintptr_t)call - file->l_addr,
                   info.dli_sname ? " (" : "", info.dli_sname ? info.dli_sname : "",
                   info.dli_sname ? ")" : "");
}

void callers_format(const struct callers *callers, const void *own, char text[CALLERS_TEXT_BYTES])
{
    Dl_info info;
    const struct link_map *own_file = own ? find_file(own, &info) : NULL;
    size_t first = 0;

    text[0] = '\0';
    /* Not just a run of our own frames: a sanitizer's backtrace() comes before them. */
    for (size_t i = 0; callers && own_file && i < CALLERS_FRAMES && callers->frames[i]; i++) {
        if (find_file(callers->frames[i], &info) == own_file)
            first = i + 1;
        else if (first)
            break;
    }
    for (size_t i = first; callers && i < CALLERS_FRAMES && i < first + CALLERS_SHOWN_FRAMES; i++)
        if (callers->frames[i]) /* one byte before a return address is in the line of the call */
            append_frame((const char *)callers->frames[i] - 1, text);
    if (!text[0])
        (void)snprintf(text, CALLERS_TEXT_BYTES, "an unknown place");
}
