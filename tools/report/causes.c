#include "tools/report/causes.h"

#include <ctype.h>
#include <string.h>

#include "tools/output.h"
#include "tools/report/names.h"

/* Whether the text means itself, both in a config file and in a shell pattern. */
static bool is_plain(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)text[i]) && !strchr("/._+-", text[i]))
            return false;
    }
    return true;
}

/* An odd name gets no rule: a hostile one could make it accept far more than the library. */
static json_t *library_rule(const char *source)
{
    const char *key = rule_names[RULE_ACCEPT_GAP_IN];
    const char *name = basename(source);
    const char *version = strstr(name, ".so.");

    if (source[0] != '/')
        return json_null();
    if (strncmp(name, "*.", 2) == 0 && is_plain(source, (size_t)(name - source)) &&
        is_plain(name + 1, strlen(name + 1)))
        return json_sprintf("%s = %s", key, source);
    if (!is_plain(name, strlen(name)))
        return json_null();
    return version ? json_sprintf("%s = %.*s.so*", key, (int)(version - name), name)
                   : json_sprintf("%s = %s", key, name);
}

static void count_gap(json_t *group, json_t *gap)
{
    count_add(group, "gap_count", (uint64_t)count_at(gap, "count"));
    count_add(group, "open_count", flag_at(gap, "accepted") ? 0 : (uint64_t)count_at(gap, "count"));
}

static void add_gap(json_t *causes, json_t *gap)
{
    const char *kind = text_at(gap, "reason_name");
    json_t *cause = object_at(causes, kind);
    json_t *library = object_at(object_at(cause, "libraries"), text_at(gap, "library"));

    if (!json_object_get(cause, "name"))
        json_object_update_new(
            cause,
            json_pack("{ss so s[]}", "name", kind[0] ? kind : "other", "rule",
                      kind[0] ? json_sprintf("%s = %s", rule_names[RULE_ACCEPT_GAP_REASON], kind)
                              : json_null(),
                      "sites"));
    json_object_set(library, "source", json_object_get(gap, "library"));
    count_gap(cause, gap);
    count_gap(library, gap);
    count_add(object_at(cause, "reasons"), text_at(gap, "reason"),
              (uint64_t)count_at(gap, "count"));
    json_array_append(json_object_get(cause, "sites"), gap);
}

static void finish_libraries(json_t *cause)
{
    json_t *libraries = json_values(json_object_get(cause, "libraries"));
    json_t *rows = names_for_libraries(libraries);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);

        if (count_at(row, "open_count"))
            json_object_set_new(row, "rule", library_rule(text_at(row, "source")));
    }
    json_object_set_new(cause, "libraries", rows_ranked(rows, "open_count"));
    json_decref(libraries);
}

json_t *causes_of(json_t *gaps)
{
    json_t *causes = json_object();
    const char *kind;
    json_t *cause;

    for (int accepted = 0; accepted <= 1; accepted++) {
        for (size_t i = 0; i < json_array_size(gaps); i++) {
            if (flag_at(json_array_get(gaps, i), "accepted") == accepted)
                add_gap(causes, json_array_get(gaps, i));
        }
    }
    json_object_foreach (causes, kind, cause)
        finish_libraries(cause);

    json_t *list = rows_ranked(json_values(causes), "gap_count");

    json_decref(causes);
    return list;
}
