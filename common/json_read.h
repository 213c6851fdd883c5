/* Parses JSON through Jansson, and stays safe when memory runs out. */
#ifndef WARPGUARD_COMMON_JSON_READ_H
#define WARPGUARD_COMMON_JSON_READ_H

#include <jansson.h>

#include "common/bytes.h"

/* NULL with REASON_NO_MEMORY, or with `syntax_reason` and `line` set. `flags` are json_loadb's. */
MUST_CHECK json_t *json_read(struct bytes text, size_t flags, enum reason syntax_reason, int *line,
                             struct error *error);

#endif
