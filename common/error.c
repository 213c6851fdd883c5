#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *reason_code(enum reason reason)
{
    static const char *const codes[] = {
#define REASON_STRING(name, code) code,
        REASON_LIST(REASON_STRING)
#undef REASON_STRING
    };

    return (size_t)reason < ARRAY_LENGTH(codes) ? codes[reason] : "unknown";
}

void error_format(struct error *error, enum reason reason, const char *format, ...)
{
    va_list arguments;

    error->reason = reason;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
}

void error_prepend(struct error *error, const char *format, ...)
{
    /* A mangled name can be kilobytes long; capping the context keeps the cause visible. */
    char context[200];
    char cause[sizeof(error->message)];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);
    memcpy(cause, error->message, sizeof(cause));
    error_format(error, error->reason, "%s: %s", context, cause);
}
