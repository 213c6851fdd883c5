/* This reads the demangler's text, not its tree, as only the text has templates filled in. */
#include "shim/memory/books/signature.h"

#include <string.h>

#include "common/demangle.h"

enum {
    /* A template library's kernel can have a name of many thousand characters. */
    TEXT_LIMIT_BYTES = 1 << 16,
};

/* To free, or NULL. */
static char *demangled(const char *symbol)
{
    char *text = malloc(TEXT_LIMIT_BYTES);
    char *fitted = text && demangle(symbol, text, TEXT_LIMIT_BYTES) ? strdup(text) : NULL;

    free(text);
    return fitted;
}

char *signature_readable(const char *symbol)
{
    char *text = demangled(symbol);

    return text ? text : strdup(symbol);
}

/* Whether the type that ends just before `end` is a pointer or a reference. */
static bool ends_in_pointer(const char *text, size_t end)
{
    static const char *const qualifiers[] = {" restrict", " volatile", " const"};

    for (size_t i = 0; i < ARRAY_LENGTH(qualifiers); i++) {
        size_t length = strlen(qualifiers[i]);

        if (end >= length && strncmp(text + end - length, qualifiers[i], length) == 0)
            end -= length;
    }
    return end > 0 && strchr("*&", text[end - 1]);
}

/* Goes backwards from the last parenthesis, since what precedes the list can be anything. */
static bool mark_from_text(const char *text, struct parameter *parameters, size_t count)
{
    size_t end = strlen(text);
    size_t depth = 0;

    if (end == 0 || text[--end] != ')')
        return false;
    for (size_t at = end; at-- > 0 && count > 0;) {
        if (depth == 0 && strchr(",(", text[at])) {
            count--;
            parameters[count].is_pointer =
                parameters[count].size == sizeof(uint64_t) && ends_in_pointer(text, end);
            end = at;
            if (text[at] == '(')
                return count == 0;
        } else if (strchr(")>]}", text[at])) {
            depth++;
        } else if (strchr("(<[{", text[at]) && depth-- == 0) {
            return false;
        }
    }
    return false;
}

void signature_mark_pointers(const char *symbol, struct parameter *parameters, size_t count)
{
    char *text = demangled(symbol);

    if (!text || !mark_from_text(text, parameters, count))
        for (size_t i = 0; i < count; i++)
            parameters[i].is_pointer = false;
    free(text);
}
