#include "shim/memory/books/callers.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

enum {
    PAGE_BYTES = 4096,
    MOST_STACK_PAGES = (1 << 18) - 1,
};

/* The linker's, for the file that this code is in. */
extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char own_end[] __asm__("__etext") __attribute__((visibility("hidden")));

struct walk {
    size_t count;
    size_t own_count; /* of the innermost frames, which a report does not show */
    uintptr_t slots[CALLERS_FRAMES];
    struct callers seen;
};

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    uintptr_t address = _Unwind_GetIP(context);

    if (!address)
        return _URC_END_OF_STACK;
    walk->own_count += walk->own_count == walk->count && address >= (uintptr_t)own_start &&
                       address < (uintptr_t)own_end;
    walk->slots[walk->count] = _Unwind_GetCFA(context) - sizeof(void *);
    walk->seen.frames[walk->count++] = (void *)address;
    return walk->count < CALLERS_FRAMES && walk->count < walk->own_count + CALLERS_SHOWN_FRAMES
               ? _URC_NO_REASON
               : _URC_END_OF_STACK;
}

void callers_capture(struct callers *callers)
{
    struct walk walk = {0};

    (void)_Unwind_Backtrace(note_frame, &walk);
    *callers = walk.seen;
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

/* Whole pages of the thread's own stack, and not a coroutine's. Static thread storage is scarce. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    uint64_t end_page : 45;
    uint64_t page_count : 18;
    uint64_t is_asked : 1;
} stack;

static void ask_for_stack(void)
{
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 0;

    if (stack.is_asked)
        return;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        (void)pthread_attr_getstack(&attributes, &low, &size);
        (void)pthread_attr_destroy(&attributes);
    }
    if (size / PAGE_BYTES > MOST_STACK_PAGES)
        stack.page_count = MOST_STACK_PAGES;
    else
        stack.page_count = size / PAGE_BYTES & MOST_STACK_PAGES;
    stack.end_page = ((uintptr_t)low + size) / PAGE_BYTES % (UINT64_C(1) << 45);
    stack.is_asked = true;
}

/* How many words can be read from `bottom` up. */
static size_t readable_words(uintptr_t bottom)
{
    size_t above = (uintptr_t)stack.end_page * PAGE_BYTES - bottom;

    return above < (size_t)stack.page_count * PAGE_BYTES ? above / sizeof(void *) : 0;
}

__attribute__((no_sanitize("address", "thread"))) static inline uint64_t
sum_words(const struct trail *trail)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < trail->count; i++)
        sum = (sum << 23 | sum >> 41) + ((const uint64_t *)trail->bottom)[trail->places[i]];
    return sum;
}

/* Slots below the bottom are those of the unwinder and of callers_keep() itself. */
__attribute__((noinline)) static const struct callers *unwind(struct callers_store *store,
                                                              uintptr_t bottom, struct trail *room)
{
    struct walk walk = {0};

    (void)_Unwind_Backtrace(note_frame, &walk);
    ask_for_stack();

    struct trail trail = {.bottom = bottom, .kept = intern(store, &walk.seen)};

    for (size_t i = 0; i < walk.count; i++) {
        size_t place = (walk.slots[i] - bottom) / sizeof(void *);

        if (walk.slots[i] < bottom)
            continue;
        if (place >= readable_words(bottom) || place > UINT16_MAX)
            return trail.kept;
        trail.places[trail.count++] = (uint16_t)place;
    }
    trail.sum = sum_words(&trail);
    if (trail.kept && trail.count > 0)
        *room = trail;
    return trail.kept;
}

/* So that the calls of a program's start do not stay in front of those of its loop. */
static const struct callers *move_up(struct trail *trail)
{
    const struct trail found = *trail;

    trail[0] = trail[-1];
    trail[-1] = found;
    return found.kept;
}

__attribute__((noinline)) const struct callers *callers_keep(struct callers_store *store)
{
    uintptr_t bottom = (uintptr_t)__builtin_frame_address(0);
    struct trail *ways =
        &store->trails[bottom * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CALLERS_TRAIL_BITS)];
    size_t way = 0;

    for (; way < CALLERS_TRAIL_WAYS && ways[way].bottom; way++) {
        const struct trail *trail = &ways[way];

        if (trail->bottom == bottom && trail->places[trail->count - 1] < readable_words(bottom) &&
            sum_words(trail) == trail->sum)
            return way == 0 ? trail->kept : move_up(&ways[way]);
    }
    if (way == CALLERS_TRAIL_WAYS)
        way = store->miss_count++ % CALLERS_TRAIL_WAYS;

    const struct callers *kept = unwind(store, bottom, &ways[way]);

    __asm__ volatile("" : : : "memory"); /* so that this frame stays while it is read */
    return kept;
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
