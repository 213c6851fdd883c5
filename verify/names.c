/* A variable that shares its name with another symbol gets the manifest's, so the shim can ask for
 * it. */
#include "verify/context.h"

#include <string.h>

#include "abi/exports.h"

/* The new names follow the original's strings and the exports' symbol, in order, and nothing else.
 */
bool verify_names(struct verifier *verifier)
{
    const struct cubin *original = &verifier->program.cubin;
    const struct cubin *patched = &verifier->patched;
    uint32_t strings = original->sections[original->symbol_section].header.sh_link;
    struct bytes old = original->sections[strings].data;
    size_t end = old.size + (verifier->export_bank ? sizeof(EXPORTS_SYMBOL) : 0);

    for (size_t i = 0; i < verifier->manifest->variable_count; i++) {
        const struct manifest_variable *variable = &verifier->manifest->variables[i];
        uint32_t symbol = variable->symbol;

        if (symbol >= original->symbol_count || symbol >= patched->symbol_count ||
            strcmp(patched->symbols[symbol].name, variable->name) != 0)
            return reject(verifier, "variable %zu has another name", i);
        if (strcmp(original->symbols[symbol].name, variable->name) == 0)
            continue;
        if (GELF_ST_BIND(original->symbols[symbol].entry.st_info) != STB_LOCAL ||
            patched->symbols[symbol].entry.st_name != end)
            return reject(verifier, "variable %zu may not be renamed so", i);
        end += strlen(variable->name) + 1;
    }
    verifier->has_new_strings = end > old.size;
    if (!verifier->has_new_strings)
        return true;
    return (strings < patched->section_count && patched->sections[strings].data.size == end &&
            bytes_equal(old, (struct bytes){patched->sections[strings].data.data, old.size})) ||
           reject(verifier, "the symbols' names differ");
}

bool verify_is_renamed(const struct verifier *verifier, uint32_t symbol)
{
    const struct manifest *manifest = verifier->manifest;

    for (size_t i = 0; i < manifest->variable_count; i++)
        if (manifest->variables[i].symbol == symbol)
            return strcmp(manifest->variables[i].name,
                          verifier->program.cubin.symbols[symbol].name) != 0;
    return false;
}
