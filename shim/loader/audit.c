/*
 * The LD_AUDIT library. It sends every request for the driver to the shim beside it: by either
 * name, by absolute path, through DT_RPATH or in another namespace. The loader calls it under a
 * lock.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "abi/driver_path.h"
#include "abi/handoff.h"
#include "shim/loader/tls_room.h"

#define EXPORTED __attribute__((visibility("default")))
#define PREFIX_BYTES (sizeof(REAL_DRIVER_PREFIX) - 1)

static char shim_path[PATH_MAX];
static bool has_started; /* the libraries that the program is linked to are all loaded */

/* What the first request for the driver would have got. */
static char asked_for[PREFIX_BYTES + PATH_MAX] = REAL_DRIVER_PREFIX;
static bool is_asked_for;

/* A sanitizer that wraps dlopen hides who asks, and a front may ask through a library of its own.
 */
static pid_t opening_thread;

static struct link_map *object_of(const uintptr_t *cookie)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a cookie starts as its object's link map */
    return (struct link_map *)*cookie;
}

static bool is_marked(const char *path)
{
    return strncmp(path, REAL_DRIVER_PREFIX, PREFIX_BYTES) == 0;
}

/* A front, as on WSL2, opens the library behind it. That one is the driver's too, and so marked. */
static const char *serve_driver(const char *name)
{
    static char marked[PREFIX_BYTES + PATH_MAX] = REAL_DRIVER_PREFIX;

    if (strcmp(name, HANDOFF_SHIM_FILE) == 0 || strcmp(name, "libcuda.so") == 0)
        return shim_path;
    return strchr(name, '/') && driver_path_accept(name, marked + PREFIX_BYTES) ? marked : name;
}

static const char *serve_program(const char *name, struct link_map *asker)
{
    char *path = asked_for + PREFIX_BYTES;

    /* An earlier copy of this library has answered. */
    if (name[0] == '/' && driver_path_is_shim(name))
        return name;
    if (!is_asked_for)
        is_asked_for = (strchr(name, '/') && driver_path_accept(name, path)) ||
                       driver_path_search(asker, path);
    return shim_path;
}

EXPORTED unsigned la_version(unsigned version)
{
    Dl_info self;
    const char *slash = dladdr(shim_path, &self) ? strrchr(self.dli_fname, '/') : NULL;

    /* If this fails the path stays empty, and no driver can be loaded at all. */
    if (slash)
        (void)snprintf(shim_path, sizeof(shim_path), "%.*s/" HANDOFF_SHIM_FILE,
                       (int)(slash - self.dli_fname), self.dli_fname);
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    struct link_map *asker = object_of(cookie);

    if (flag != LA_SER_ORIG)
        return (char *)name;
    if (strcmp(name, REAL_DRIVER_OPENING) == 0)
        opening_thread = gettid();
    else if (strcmp(name, REAL_DRIVER_OPENED) == 0)
        opening_thread = 0;
    else if (strcmp(name, REAL_DRIVER_AS_ASKED) == 0 && is_asked_for)
        return asked_for;
    if (!driver_path_has_name(name) || is_marked(name))
        return (char *)name;

    bool is_drivers = is_marked(asker->l_name) || opening_thread == gettid();
    const char *answer = is_drivers ? serve_driver(name) : serve_program(name, asker);

    return *answer ? (char *)answer : NULL;
}

EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    (void)cookie;
    if (!has_started && lmid == LM_ID_BASE && map->l_name[0])
        tls_room_add(map);
    return 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned flag)
{
    /* Another audit library is loaded earlier, into a namespace that the program does not head. */
    if (!has_started && flag == LA_ACT_CONSISTENT && !object_of(cookie)->l_name[0]) {
        has_started = true;
        tls_room_finish();
    }
}
