#include "common/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#define OPTIONS (DMGL_PARAMS | DMGL_ANSI)

enum {
    DEPTH_LIMIT = 1024,
};

/* A parsed symbol. Its parts lie in one array, and each can be used many times. */
struct tree {
    uintptr_t start;
    size_t size_bytes;
    size_t steps_left;
};

/* The range check is for a kind of leaf that a later libiberty adds. */
static bool walk(struct tree *tree, const struct demangle_component *part, unsigned depth)
{
    if ((uintptr_t)part - tree->start >= tree->size_bytes)
        return true;
    if (tree->steps_left-- == 0 || depth == DEPTH_LIMIT)
        return false;
    switch (part->type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
        return true;
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
        return walk(tree, part->u.s_extended_operator.name, depth + 1);
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
        return walk(tree, part->u.s_unary_num.sub, depth + 1);
    default:
        return walk(tree, part->u.s_binary.left, depth + 1) &&
               walk(tree, part->u.s_binary.right, depth + 1);
    }
}

/* The printer searches a pack expansion before it prints any of it, so its output is no measure. */
static bool has_few_parts(const char *symbol, size_t limit)
{
    void *memory = NULL;
    const struct demangle_component *root = cplus_demangle_v3_components(symbol, OPTIONS, &memory);
    struct tree tree = {(uintptr_t)memory, 2 * strlen(symbol) * sizeof(*root), limit};
    bool has_few = root && walk(&tree, root, 0);

    free(memory);
    return has_few;
}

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
    return has_few_parts(symbol, size) &&
           cplus_demangle_v3_callback(symbol, OPTIONS, append, &sink);
}

bool demangle_callee(const char *symbol, char *name, size_t size)
{
    const char *separator = symbol[0] == '$' ? strchr(symbol + 1, '$') : NULL;

    return demangle(separator ? separator + 1 : symbol, name, size);
}
