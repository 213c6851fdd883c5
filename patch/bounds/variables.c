#include "patch/bounds/variables.h"

#include <stdio.h>
#include <string.h>

#include "image/nvinfo.h"
#include "patch/plan.h"

static int compare_names(const void *left_item, const void *right_item)
{
    const struct manifest_variable *left = left_item;
    const struct manifest_variable *right = right_item;
    int order = strcmp(left->name, right->name);

    return order ? order : COMPARE(left->symbol, right->symbol);
}

static int compare_symbols(const void *left, const void *right)
{
    return COMPARE(((const struct manifest_variable *)left)->symbol,
                   ((const struct manifest_variable *)right)->symbol);
}

static bool tell_apart(const struct cubin *cubin, struct manifest *manifest, struct error *error)
{
    ARRAY_SORT(manifest->variables, manifest->variable_count, compare_names);
    for (size_t i = 1; i < manifest->variable_count; i++) {
        struct manifest_variable *variable = &manifest->variables[i];
        const struct cubin_symbol *symbol = &cubin->symbols[variable->symbol];
        char *name;

        if (GELF_ST_BIND(symbol->entry.st_info) != STB_LOCAL ||
            strcmp(symbol->name, cubin->symbols[variable[-1].symbol].name) != 0)
            continue;
        if (asprintf(&name, "%s$wg%u", variable->name, variable->symbol) < 0)
            return error_no_memory(error);
        free(variable->name);
        variable->name = name;
    }
    ARRAY_SORT(manifest->variables, manifest->variable_count, compare_symbols);
    return true;
}

bool bounds_list_variables(const struct cubin *cubin, struct manifest *manifest,
                           struct error *error)
{
    static const char global[] = ".nv.global";

    for (uint32_t i = 1; i < cubin->symbol_count; i++) {
        const struct cubin_symbol *symbol = &cubin->symbols[i];
        const char *section = cubin->sections[symbol->section].name;
        bool read_only = strcmp(section, ".nv.constant3") == 0;

        if (!symbol->section || GELF_ST_TYPE(symbol->entry.st_info) == STT_SECTION ||
            (!read_only && strncmp(section, global, strlen(global)) != 0))
            continue;

        struct manifest_variable *variable =
            ARRAY_PUSH(manifest->variables, manifest->variable_count, error);

        if (!variable)
            return false;
        *variable = (struct manifest_variable){plan_copy_text(symbol->name, error), i,
                                               symbol->entry.st_size, read_only};
        if (!variable->name)
            return false;
    }
    return tell_apart(cubin, manifest, error);
}

bool bounds_rename_variables(struct cubin_draft *draft, const struct manifest *manifest,
                             struct error *error)
{
    for (size_t i = 0; i < manifest->variable_count; i++) {
        const struct manifest_variable *variable = &manifest->variables[i];

        if (variable->symbol >= draft->cubin->symbol_count)
            return error_set(error, REASON_PATCH_FAILED, "there is no symbol %u", variable->symbol);
        if (strcmp(variable->name, draft->cubin->symbols[variable->symbol].name) != 0 &&
            !cubin_draft_rename_symbol(draft, variable->symbol, variable->name, error))
            return false;
    }
    return true;
}

/* The linker gives a kernel the external symbols of all that it may call. */
bool bounds_uses_heap(const struct cubin *cubin, uint32_t section)
{
    struct bytes info = cubin->sections[cubin->sections[section].info_section].data;
    struct nvinfo_record record;

    for (size_t cursor = 0; nvinfo_next(info, &cursor, &record);) {
        for (size_t at = 0;
             record.attribute == NVINFO_EXTERNS && at + sizeof(uint32_t) <= record.payload.size;
             at += sizeof(uint32_t)) {
            uint32_t symbol = load_u32(record.payload.data + at);
            const char *name = symbol < cubin->symbol_count ? cubin->symbols[symbol].name : "";

            if (strcmp(name, "malloc") == 0 || strcmp(name, "__cuda_syscall_aligned_malloc") == 0)
                return true;
        }
    }
    return false;
}
