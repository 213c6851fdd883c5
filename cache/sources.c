#include "cache/sources.h"

#include <string.h>

enum {
    LIST_LIMIT_BYTES = 16 << 20,
};

static bool take_text(struct bytes *rest, const char **text)
{
    const uint8_t *end = rest->size ? memchr(rest->data, '\0', rest->size) : NULL;

    if (!end)
        return false;
    *text = (const char *)rest->data;
    rest->size -= (size_t)(end + 1 - rest->data);
    rest->data = end + 1;
    return true;
}

bool sources_next(struct bytes *list, struct source *source)
{
    return take_text(list, &source->path) && take_text(list, &source->bundle) &&
           take_text(list, &source->bundle_id);
}

bool sources_are_whole(struct bytes list)
{
    struct source source;
    bool is_whole = list.size <= LIST_LIMIT_BYTES;

    while (is_whole && list.size)
        is_whole = sources_next(&list, &source);
    return is_whole;
}

static bool append_text(struct buffer *list, const char *text, struct error *error)
{
    return buffer_append(list, text, strlen(text) + 1, error);
}

bool sources_add(struct buffer *list, const struct source *source, bool *changed,
                 struct error *error)
{
    struct bytes rest = buffer_bytes(list);
    struct bytes outdated = {0};
    struct source held;

    while (sources_next(&rest, &held)) {
        const uint8_t *start = (const uint8_t *)held.path;

        if (strcmp(held.path, source->path) != 0)
            continue;
        if (strcmp(held.bundle_id, source->bundle_id) == 0)
            return true;
        if (strcmp(held.bundle, source->bundle) == 0)
            outdated = (struct bytes){start, (size_t)(rest.data - start)};
    }
    if (outdated.size) {
        size_t at = (size_t)(outdated.data - list->data);

        list->size -= outdated.size;
        memmove(list->data + at, list->data + at + outdated.size, list->size - at);
    }
    *changed = true;
    return append_text(list, source->path, error) && append_text(list, source->bundle, error) &&
           append_text(list, source->bundle_id, error) &&
           (list->size <= LIST_LIMIT_BYTES ||
            error_set(error, REASON_LIMIT, "an entry has too many sources; run `warpguard prune`"));
}

bool sources_merge(struct buffer *list, struct bytes more, bool *changed, struct error *error)
{
    struct source source;

    while (sources_next(&more, &source)) {
        if (!sources_add(list, &source, changed, error))
            return false;
    }
    return true;
}
