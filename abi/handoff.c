#include "abi/handoff.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    AUDIT_PATH_LIMIT = 254, /* the loader drops a longer LD_AUDIT entry without a word */
};

static bool try_library(const char *folder, const char *name, const char *symbol,
                        char path[PATH_MAX], struct error *error)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return error_set(error, REASON_NO_SHIM, "the path of %s is too long", name);

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    bool ok = library && dlsym(library, symbol);

    if (!ok)
        error_format(error, REASON_NO_SHIM, "cannot load the shim: %s", dlerror());
    if (library)
        (void)dlclose(library);
    return ok;
}

/* Puts `item` first in a list of the loader's, unless it is first already. */
static bool prepend_to_variable(const char *name, const char *item, struct error *error)
{
    const char *old = getenv(name);
    char *value;

    if (!old)
        old = "";
    if (strcspn(old, ":") == strlen(item) && strncmp(old, item, strlen(item)) == 0)
        return true;
    if (asprintf(&value, "%s%s%s", item, *old ? ":" : "", old) < 0)
        return error_no_memory(error);

    bool ok = setenv(name, value, 1) == 0;

    free(value);
    return ok || error_no_memory(error);
}

/* A setting of the user's comes later in the list, and wins. */
#define TEXT_OF(number) #number
#define ROOM_FOR_TLS(bytes) HANDOFF_TLS_TUNABLE TEXT_OF(bytes)

bool handoff_inject(const char *folder, struct error *error)
{
    char absolute[PATH_MAX];
    char shim[PATH_MAX];
    char audit[PATH_MAX];

    if (!realpath(folder, absolute))
        return error_set(error, REASON_NO_SHIM, "cannot find the shim's folder %s: %s", folder,
                         strerror(errno));
    if (!try_library(absolute, HANDOFF_SHIM_FILE, "cuInit", shim, error) ||
        !try_library(absolute, HANDOFF_AUDIT_FILE, "la_objsearch", audit, error))
        return false;
    if (strpbrk(absolute, ":;$") || strlen(audit) > AUDIT_PATH_LIMIT)
        return error_set(error, REASON_NO_SHIM,
                         "the dynamic loader cannot take a path that is over %d bytes or has ':', "
                         "';' or '$' in it: move the shim out of %s",
                         AUDIT_PATH_LIMIT, absolute);

    /* LD_AUDIT catches every route. The search path still serves a child that loses it. */
    return prepend_to_variable("LD_AUDIT", audit, error) &&
           prepend_to_variable("GLIBC_TUNABLES", ROOM_FOR_TLS(HANDOFF_TLS_ROOM_BYTES), error) &&
           prepend_to_variable("LD_LIBRARY_PATH", absolute, error);
}
