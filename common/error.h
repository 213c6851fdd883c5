/* Errors carry a stable reason code for programs and a message for people. */
#ifndef WARPGUARD_COMMON_ERROR_H
#define WARPGUARD_COMMON_ERROR_H

#include <stdbool.h>

#include "common/reasons.h"

#define MUST_CHECK __attribute__((warn_unused_result))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum reason {
#define REASON_ENUMERATOR(name, code) REASON_##name,
    REASON_LIST(REASON_ENUMERATOR)
#undef REASON_ENUMERATOR
    REASON_COUNT
};

struct error {
    enum reason reason;
    char message[512];
};

/* The code that messages, logs and JSON show, such as "bad-image". */
const char *reason_code(enum reason reason);

void error_format(struct error *error, enum reason reason, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "<context>: " before the message and keeps the reason. */
void error_prepend(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* These evaluate to false, so that a failing function can end in `return error_set(...)`. */
#define error_set(...) (error_format(__VA_ARGS__), false)
#define error_context(...) (error_prepend(__VA_ARGS__), false)
#define error_no_memory(error) error_set(error, REASON_NO_MEMORY, "out of memory")

#endif
