#include "shim/memory/books/callers.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

/*
 * Unwinding takes microseconds. A trail has the places on the stack of one call's return addresses,
 * so that the same call is known again by reading those few words.
 */
struct trail {
    struct trail *next; /* less recently used */
    uintptr_t bottom;
    size_t count;
    void *const *slots[CALLERS_FRAMES];
    struct callers seen;
    const struct callers *kept;
};

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument)
{
    struct trail *trail = argument;
    void *address = (void *)_Unwind_GetIP(context);

    if (!address)
        return _URC_END_OF_STACK;
    trail->slots[trail->count] = (void *const *)_Unwind_GetCFA(context) - 1;
    trail->seen.frames[trail->count++] = address;
    return trail->count < CALLERS_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void callers_capture(struct callers *callers)
{
    struct trail trail = {0};

    (void)_Unwind_Backtrace(note_frame, &trail);
    *callers = trail.seen;
}

static int compare_callers(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct callers));
}

static const struct callers *intern(struct callers_store *store, const struct callers *callers)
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

/* Where the thread's own stack ends, if `bottom` is in it and not in a coroutine's. Else 0. */
static uintptr_t stack_top(uintptr_t bottom)
{
    static _Thread_local struct {
        bool is_asked;
        void *low;
        size_t size;
    } stack;
    pthread_attr_t attributes;

    if (!stack.is_asked && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        (void)pthread_attr_getstack(&attributes, &stack.low, &stack.size);
        (void)pthread_attr_destroy(&attributes);
    }
    stack.is_asked = true;
    return bottom - (uintptr_t)stack.low < stack.size ? (uintptr_t)stack.low + stack.size : 0;
}

/* Slots below the bottom were those of the unwinder and of callers_keep() itself. */
__attribute__((no_sanitize("address", "thread"))) static bool
is_on_trail(const struct trail *trail, uintptr_t bottom, uintptr_t top)
{
    if (trail->bottom != bottom)
        return false;
    for (size_t i = 0; i < trail->count; i++) {
        uintptr_t slot = (uintptr_t)trail->slots[i];

        if (slot >= bottom && (slot >= top || *trail->slots[i] != trail->seen.frames[i]))
            return false;
    }
    return true;
}

__attribute__((noinline)) const struct callers *callers_keep(struct callers_store *store)
{
    uintptr_t bottom = (uintptr_t)__builtin_frame_address(0);
    uintptr_t top = stack_top(bottom);
    struct trail **first =
        &store->trails[bottom * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CALLERS_TRAIL_BITS)];
    struct trail **link = first;
    bool is_known = false;

    for (size_t ways = 1; *link; link = &(*link)->next, ways++)
        if ((is_known = top && is_on_trail(*link, bottom, top)) || ways == CALLERS_TRAIL_WAYS)
            break;

    struct trail *trail = *link ? *link : malloc(sizeof(*trail));

    if (!trail)
        return NULL;
    if (*link)
        *link = trail->next;
    if (!is_known) {
        *trail = (struct trail){.bottom = bottom};
        (void)_Unwind_Backtrace(note_frame, trail);
        trail->kept = intern(store, &trail->seen);
    }
    trail->next = *first;
    *first = trail;
    return trail->kept;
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
    while (callers && own_file && first < CALLERS_FRAMES &&
           find_file(callers->frames[first], &info) == own_file)
        first++;
    for (size_t i = first; callers && i < CALLERS_FRAMES && i < first + CALLERS_SHOWN_FRAMES; i++)
        if (callers->frames[i]) /* one byte before a return address is in the line of the call */
            append_frame((const char *)callers->frames[i] - 1, text);
    if (!text[0])
        (void)snprintf(text, CALLERS_TEXT_BYTES, "an unknown place");
}
