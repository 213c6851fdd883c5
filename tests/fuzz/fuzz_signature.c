/* Any text as a kernel's symbol. The first byte says how many parameters the driver has listed. */
#include <stdlib.h>
#include <string.h>

#include "shim/memory/books/signature.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_PARAMETERS = 8,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    size_t count = data[0] % MAX_PARAMETERS;
    char *symbol = strndup((const char *)data + 1, size - 1);
    struct parameter *parameters = calloc(count ? count : 1, sizeof(*parameters));

    require(symbol && parameters);
    for (size_t i = 0; i < count; i++)
        parameters[i].size = i % 3 == 2 ? sizeof(uint32_t) : sizeof(uint64_t);
    signature_mark_pointers(symbol, parameters, count);

    char *text = signature_readable(symbol);

    require(text);
    for (size_t i = 0; i < count; i++)
        require(!parameters[i].is_pointer ||
                (parameters[i].size == sizeof(uint64_t) && strpbrk(text, "*&")));
    free(text);
    free(parameters);
    free(symbol);
    return 0;
}
