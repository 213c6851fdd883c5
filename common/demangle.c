#include "common/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

struct sink {
    char *next;
    size_t room;
    jmp_buf too_long;
};

static void append(const char *piece, size_t size, void *context)
{
    struct sink *sink = context;

    /* The callback interface allocates nothing, so it can be left from here. */
    if (size >= sink->room)
        longjmp(sink->too_long, 1);
    sink->next = mempcpy(sink->next, piece, size);
    sink->room -= size;
    *sink->next = '\0';
}

bool demangle(const char *symbol, char *name, size_t size)
{
    struct sink sink = {.next = name, .room = size};

    if (setjmp(sink.too_long) != 0)
        return false;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append, &sink);
}

bool demangle_callee(const char *symbol, char *name, size_t size)
{
    const char *separator = symbol[0] == '$' ? strchr(symbol + 1, '$') : NULL;

    return demangle(separator ? separator + 1 : symbol, name, size);
}
