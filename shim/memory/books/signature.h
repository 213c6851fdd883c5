/* Which of a kernel's parameters are pointers. A cubin does not say, but a C++ name does. */
#ifndef WARPGUARD_SHIM_MEMORY_BOOKS_SIGNATURE_H
#define WARPGUARD_SHIM_MEMORY_BOOKS_SIGNATURE_H

#include "common/bytes.h"

struct parameter {
    size_t offset;
    size_t size;
    bool is_pointer;
};

/* Marks none unless the mangled name lists exactly `count` parameters. */
void signature_mark_pointers(const char *symbol, struct parameter *parameters, size_t count);

/* The symbol as people write it, to free. NULL if memory runs out. */
char *signature_readable(const char *symbol);

#endif
