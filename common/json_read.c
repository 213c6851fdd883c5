/*
 * When Jansson 2.14 cannot grow a token, it drops a character and goes on. The value is then wrong,
 * and a string that lost its closing quote is read past its end. So once an allocation has failed,
 * all the others of that parse fail too, which stops the parser before it uses the token.
 */
#include "common/json_read.h"

static _Thread_local bool parsing;
static _Thread_local bool starved;

static void *allocate(size_t size)
{
    void *memory = parsing && starved ? NULL : malloc(size);

    starved = !memory;
    return memory;
}

/* Jansson wants this call before any other. */
__attribute__((constructor)) static void install_allocator(void)
{
    json_set_alloc_funcs(allocate, free);
}

json_t *json_read(struct bytes text, size_t flags, enum reason syntax_reason, int *line,
                  struct error *error)
{
    json_error_t problem;

    parsing = true;
    starved = false;

    json_t *root = json_loadb(text.data ? (const char *)text.data : "", text.size, flags, &problem);

    parsing = false;
    *line = problem.line;
    if (starved) {
        json_decref(root);
        (void)error_no_memory(error);
        return NULL;
    }
    if (!root)
        error_format(error, syntax_reason, "%s", problem.text);
    return root;
}
