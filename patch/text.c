#include "patch/plan.h"

#include <string.h>

char *plan_copy_text(const char *text, struct error *error)
{
    char *copy = strdup(text);

    if (!copy)
        (void)error_no_memory(error);
    for (char *c = copy; c && *c; c++) {
        if (*c < ' ' || *c > '~')
            *c = '?';
    }
    return copy;
}
