/* Where an entry came from. A list is its sources' three strings in turn, each with its NUL. */
#ifndef WARPGUARD_CACHE_SOURCES_H
#define WARPGUARD_CACHE_SOURCES_H

#include "common/bytes.h"

struct source {
    const char *path;      /* of a file; if not absolute, the code was made at run time */
    const char *bundle;    /* the bundle that brought it from another host, or "" */
    const char *bundle_id; /* the SHA-256 of that bundle's index in hex, or "" */
};

static inline bool source_is_imported(const struct source *source)
{
    return source->bundle[0] != '\0';
}

static inline bool source_is_run_time(const struct source *source)
{
    return !source_is_imported(source) && source->path[0] != '/';
}

/* Takes the first source off a list. It points into the list. False if there is no whole one. */
bool sources_next(struct bytes *list, struct source *source);
bool sources_are_whole(struct bytes list);

/*
 * Adds a source that the list lacks, and then sets `changed`. A bundle is known by its id under any
 * name, and takes the place of an earlier one of its name.
 */
MUST_CHECK bool sources_add(struct buffer *list, const struct source *source, bool *changed,
                            struct error *error);
MUST_CHECK bool sources_merge(struct buffer *list, struct bytes more, bool *changed,
                              struct error *error);

#endif
