#include "shim/adopt/wrappers.h"

#include <link.h>

#include "image/fatbin.h"
#include "shim/pick.h"
#include "shim/process.h"

/* What has been read for one GPU model: a wrapper, or else a whole object, known by its headers. */
struct item {
    const void *address;
    unsigned gpu_sm;
    struct lineup lineup; /* empty for an object */
};

struct list {
    struct item *items;
    size_t count;
};

struct search {
    unsigned gpu_sm;
    bool ok;
    struct error *error;
};

static struct list objects;
static struct list wrappers;
/* The loader's count of dlclose() calls, after each of which an address can mean something else. */
static unsigned long long unload_count;

static void forget_all(void)
{
    free(objects.items);
    free(wrappers.items);
    objects = wrappers = (struct list){0};
}

static bool remember(struct list *list, struct item item, struct error *error)
{
    struct item *slot = ARRAY_PUSH(list->items, list->count, error);

    if (slot)
        *slot = item;
    return slot;
}

static struct bytes segment_bytes(const struct dl_phdr_info *object, size_t index, unsigned access)
{
    const Elf64_Phdr *segment = &object->dlpi_phdr[index];

    if (segment->p_type != PT_LOAD || (segment->p_flags & access) != access)
        return (struct bytes){0};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives the address as a number */
    return (struct bytes){(const uint8_t *)(object->dlpi_addr + segment->p_vaddr),
                          access & PF_W ? segment->p_filesz : segment->p_memsz};
}

/* From `address` to the end of its segment. Empty if the object does not hold it. */
static struct bytes window_at(const struct dl_phdr_info *object, const void *address)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        struct bytes segment = segment_bytes(object, i, PF_R);
        uintptr_t offset = (uintptr_t)address - (uintptr_t)segment.data;

        if (offset < segment.size)
            return (struct bytes){address, segment.size - offset};
    }
    return (struct bytes){0};
}

/* Only lack of memory is a failure: other data can look like a wrapper. */
static bool read_wrapper(struct search *search, const void *wrapper, struct bytes fatbin)
{
    struct item item = {wrapper, search->gpu_sm, {0}};
    struct buffer scratch = {0};
    struct fatbin_entry entry;
    struct image code;

    /* Most of a newer library is passed over here, without being unpacked. */
    if (!fatbin_select(fatbin, search->gpu_sm, process.force_ptx, &entry, search->error) ||
        fatbin_uses_zstd(&entry))
        return true;

    bool is_read = fatbin_unpack(&entry, &scratch, &code, search->error) &&
                   lineup_of_image(&code, &item.lineup, search->error);

    buffer_free(&scratch);
    return is_read ? remember(&wrappers, item, search->error)
                   : search->error->reason != REASON_NO_MEMORY;
}

/* It reads across the program's variables and what lies between them, as they change. */
__attribute__((no_sanitize("address", "thread"))) static const struct wrapper *
next_wrapper(struct bytes data, size_t *at)
{
    for (*at += -(uintptr_t)(data.data + *at) % _Alignof(struct wrapper);
         *at + sizeof(struct wrapper) <= data.size; *at += _Alignof(struct wrapper)) {
        const struct wrapper *wrapper = (const void *)(data.data + *at);

        if (wrapper->magic == WRAPPER_MAGIC &&
            (wrapper->version == WRAPPER_PLAIN || wrapper->version == WRAPPER_LINKED)) {
            *at += sizeof(*wrapper);
            return wrapper;
        }
    }
    return NULL;
}

static int read_object(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    const struct wrapper *wrapper;

    (void)size;
    if (object->dlpi_subs != unload_count)
        forget_all();
    unload_count = object->dlpi_subs;
    for (size_t i = 0; i < objects.count; i++)
        if (objects.items[i].address == object->dlpi_phdr &&
            objects.items[i].gpu_sm == search->gpu_sm)
            return 0;
    search->ok =
        remember(&objects, (struct item){object->dlpi_phdr, search->gpu_sm, {0}}, search->error);
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        struct bytes data = segment_bytes(object, i, PF_R | PF_W);

        for (size_t at = 0; search->ok && data.size > 0 && (wrapper = next_wrapper(data, &at));)
            search->ok = read_wrapper(search, wrapper, window_at(object, wrapper->fatbin));
    }
    return !search->ok;
}

bool wrappers_find(const struct lineup *lineup, unsigned gpu_sm, struct buffer *found,
                   struct error *error)
{
    struct search search = {gpu_sm, true, error};

    (void)dl_iterate_phdr(read_object, &search);
    /* With a part missing, a module that has a namesake would seem to have none. */
    if (!search.ok)
        forget_all();
    for (size_t i = 0; search.ok && i < wrappers.count; i++) {
        const struct item *item = &wrappers.items[i];

        if (item->gpu_sm == gpu_sm && lineup_equal(&item->lineup, lineup))
            search.ok =
                buffer_append(found, (const void *)&item->address, sizeof(item->address), error);
    }
    return search.ok;
}
