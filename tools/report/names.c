#include "tools/report/names.h"

#include <stdlib.h>
#include <string.h>

#include "tools/output.h"

enum {
    FOLD_THRESHOLD = 10,
    WHEEL_HASH_DIGITS = 8,
    FUNCTION_NAME_BYTES = 4096,
};

const char *name_within(const char *folder, const char *path)
{
    size_t length = folder ? strlen(folder) : 0;

    return length && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1
                                                                               : path;
}

json_t *name_without_version(const char *path)
{
    const char *name = basename(path);
    const char *suffix = strstr(name, ".so");

    while (suffix && suffix[3 + strspn(suffix + 3, ".0123456789")])
        suffix = strstr(suffix + 1, ".so");
    if (!suffix)
        return json_string(name);

    size_t length = (size_t)(suffix - name);

    if (length > WHEEL_HASH_DIGITS && suffix[-WHEEL_HASH_DIGITS - 1] == '-' &&
        strspn(suffix - WHEEL_HASH_DIGITS, "0123456789abcdef") == WHEEL_HASH_DIGITS)
        length -= WHEEL_HASH_DIGITS + 1;
    return json_sprintf("%.*s.so", (int)length, name);
}

json_t *name_of_function(const char *demangled)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char name[FUNCTION_NAME_BYTES];
    size_t length = 0;
    size_t depth = 0;

    /* Its brackets need not pair up. */
    if (strstr(demangled, "operator<") || strstr(demangled, "operator>") ||
        strstr(demangled, "operator->"))
        return json_text(demangled);
    for (const char *at = demangled; *at && length + 1 < sizeof(name); at++) {
        if (strncmp(at, anonymous, strlen(anonymous)) == 0)
            at += strlen(anonymous) - 1;
        else if (*at == '<' || *at == '(')
            depth++;
        else if ((*at == '>' || *at == ')') && depth)
            depth--;
        else if (depth == 0 && strncmp(at, " const", strlen(" const")) == 0 && at > demangled &&
                 at[-1] == ')')
            at += strlen(" const") - 1;
        else if (depth == 0 && *at == ' ')
            length = 0;
        else if (depth == 0)
            name[length++] = *at;
    }
    name[length] = '\0';
    return json_text(length ? name : demangled);
}

/* The pattern for the bare modules of this one's kind in its folder, or NULL for any other file. */
static json_t *pattern_for(const char *source)
{
    const char *name = basename(source);
    const char *suffix = strrchr(name, '.');

    if (!suffix || (strcmp(suffix, ".cubin") != 0 && strcmp(suffix, ".fatbin") != 0 &&
                    strcmp(suffix, ".ptx") != 0))
        return NULL;
    return json_sprintf("%.*s*%s", (int)(name - source), source, suffix);
}

static void add_row(json_t *rows, const char *source, json_t *library)
{
    json_t *row = object_at(rows, source);
    const char *key;
    json_t *value;

    json_object_set_new(row, "source", json_string(source));
    json_object_foreach (library, key, value) {
        if (json_is_integer(value))
            count_add(row, key, (uint64_t)json_integer_value(value));
    }
}

static json_t *fold(json_t *libraries)
{
    json_t *sizes = json_object();
    json_t *rows = json_object();

    for (size_t i = 0; i < json_array_size(libraries); i++) {
        json_t *pattern = pattern_for(text_at(json_array_get(libraries, i), "source"));

        if (pattern)
            count_add(sizes, json_string_value(pattern), 1);
        json_decref(pattern);
    }
    for (size_t i = 0; i < json_array_size(libraries); i++) {
        json_t *library = json_array_get(libraries, i);
        json_t *pattern = pattern_for(text_at(library, "source"));
        bool folds = pattern && count_at(sizes, json_string_value(pattern)) > FOLD_THRESHOLD;

        add_row(rows, folds ? json_string_value(pattern) : text_at(library, "source"), library);
        json_decref(pattern);
    }
    json_decref(sizes);
    return rows;
}

/* Where the path's part before `tail` starts, or NULL if there is none. */
static const char *longer_tail(const char *path, const char *tail)
{
    if (tail == path)
        return NULL;

    const char *slash = memrchr(path, '/', (size_t)(tail - 1 - path));

    return slash ? slash + 1 : path;
}

json_t *names_for_libraries(json_t *libraries)
{
    json_t *rows = fold(libraries);
    json_t *tails = json_object();
    const char *source;
    json_t *row;

    json_object_foreach (rows, source, row) {
        for (const char *tail = basename(source); tail; tail = longer_tail(source, tail))
            count_add(tails, tail, 1);
    }
    json_object_foreach (rows, source, row) {
        const char *tail = basename(source);

        while (tail != source && (tail[0] == '*' || count_at(tails, tail) > 1))
            tail = longer_tail(source, tail);
        json_object_set_new(row, "name", json_string(tail));
    }

    json_t *list = json_values(rows);

    json_decref(tails);
    json_decref(rows);
    return list;
}

json_t *rows_ranked(json_t *rows, const char *key)
{
    json_t *counts = json_object();
    json_t *ranked = json_array();
    char text[sizeof("18446744073709551615")];
    const char *index;
    json_t *count;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        snprintf(text, sizeof(text), "%020zu", i);
        json_object_set_new(counts, text, json_integer(count_at(json_array_get(rows, i), key)));
    }

    json_t *order = json_ranked(counts);

    json_object_foreach (order, index, count)
        json_array_append(ranked, json_array_get(rows, strtoull(index, NULL, 10)));
    json_decref(order);
    json_decref(counts);
    json_decref(rows);
    return ranked;
}

bool has_bounds(const json_t *object)
{
    unsigned mode;

    return name_lookup(bounds_mode_names, BOUNDS_MODE_COUNT, text_at(object, "bounds"), &mode) &&
           mode != BOUNDS_OFF;
}

struct policy_text policy_text(const json_t *object)
{
    struct policy_text policy;

    snprintf(policy.text, sizeof(policy.text), "profile %s%s%s", text_at(object, "profile"),
             has_bounds(object) ? ", bounds " : "",
             has_bounds(object) ? text_at(object, "bounds") : "");
    return policy;
}
