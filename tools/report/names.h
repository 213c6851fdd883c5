/* Short names for files and functions, and a short list of libraries. */
#ifndef WARPGUARD_TOOLS_REPORT_NAMES_H
#define WARPGUARD_TOOLS_REPORT_NAMES_H

#include <jansson.h>
#include <stdbool.h>

/* The rest of `path` if it lies under `folder`, which may be NULL, and else all of it. */
const char *name_within(const char *folder, const char *path);

/* Such as "libfoo.so" for /lib/libfoo.so.1.2, or for libfoo-0a1b2c3d.so.1 from a repaired wheel. */
json_t *name_without_version(const char *path);

/* A demangled name without its return type, template arguments and parameters. */
json_t *name_of_function(const char *demangled);

/*
 * Takes an array of objects with a "source" and counts, and makes one for people to read. A folder
 * of many bare modules is one row, whose source is like "FOLDER/<star>.cubin". Each row gains a
 * "name": as much of its source's end as tells it from the others.
 */
json_t *names_for_libraries(json_t *libraries);

struct policy_text {
    char text[48];
};

/* Such as "profile full" or "profile full, bounds writes", from an object's members. */
struct policy_text policy_text(const json_t *object);
/* Whether the object's "bounds" names a mode that checks something. */
bool has_bounds(const json_t *object);

/* Takes over an array of objects, and orders it by a count: largest first, and else as it was. */
json_t *rows_ranked(json_t *rows, const char *key);

#endif
