#include "tools/report/page.h"

#include <stdlib.h>
#include <string.h>

#include "tools/embedded.h"
#include "tools/output.h"

enum {
    /* A browser chokes on more, and --json has them all. */
    ROW_LIMIT = 1000,
};

enum cell {
    CELL_TEXT,
    CELL_CODE,
    CELL_DIGEST,
    CELL_FILE,
    CELL_NUMBER,
    CELL_OFFSET,
    CELL_FLAG,
};

struct column {
    const char *heading; /* NULL ends a list */
    const char *key;
    enum cell cell;
};

/* Every string from a module, a cache or a log goes through here. */
static void write_text(FILE *page, const char *text, size_t limit)
{
    for (size_t i = 0; text[i] && i < limit; i++) {
        if (strchr("<>&\"'", text[i]))
            fprintf(page, "&#%d;", text[i]);
        else
            fputc(text[i], page);
    }
}

/* Shows `shown`, and all of `whole` on hovering. */
static void write_short(FILE *page, const char *style, const char *whole, const char *shown,
                        size_t limit)
{
    fprintf(page, "<td class=\"%s\" title=\"", style);
    write_text(page, whole, SIZE_MAX);
    fputs("\">", page);
    write_text(page, shown, limit);
}

static void write_cell(FILE *page, json_t *row, const struct column *column)
{
    const char *text = text_at(row, column->key);

    switch (column->cell) {
    case CELL_TEXT:
    case CELL_CODE:
        fputs(column->cell == CELL_CODE ? "<td class=\"code\">" : "<td>", page);
        write_text(page, text, SIZE_MAX);
        break;
    case CELL_DIGEST:
        write_short(page, "digest", text, text, 12);
        break;
    case CELL_FILE:
        write_short(page, "file", text, basename(text), SIZE_MAX);
        break;
    case CELL_NUMBER:
        fprintf(page, "<td class=\"number\">%lld", count_at(row, column->key));
        break;
    case CELL_OFFSET:
        fprintf(page, "<td class=\"digest\">0x%llx", count_at(row, column->key));
        break;
    case CELL_FLAG:
        fputs(flag_at(row, column->key) ? "<td>yes" : "<td>no", page);
        break;
    }
    fputs("</td>", page);
}

static void begin_table(FILE *page, const struct column *columns)
{
    fputs("<div class=\"scroll\"><table>\n<tr>", page);
    for (const struct column *column = columns; column->heading; column++)
        fprintf(page, "<th%s>%s</th>", column->cell == CELL_NUMBER ? " class=\"number\"" : "",
                column->heading);
}

static void write_cells(FILE *page, json_t *row, const struct column *columns)
{
    fputs("</tr>\n<tr>", page);
    for (const struct column *column = columns; column->heading; column++)
        write_cell(page, row, column);
}

static void end_table(FILE *page, size_t row_count)
{
    fputs("</tr>\n</table></div>\n", page);
    if (row_count > ROW_LIMIT)
        fprintf(page, "<p class=\"note\">%zu more are in <code>report --json</code>.</p>\n",
                row_count - ROW_LIMIT);
}

static void write_section(FILE *page, const char *title, const char *note, json_t *rows,
                          const struct column *columns)
{
    size_t count = json_array_size(rows);

    fprintf(page, "<h2>%s</h2>\n<p class=\"note\">%s</p>\n", title, count ? note : "None.");
    if (count == 0)
        return;
    begin_table(page, columns);
    for (size_t i = 0; i < count && i < ROW_LIMIT; i++)
        write_cells(page, json_array_get(rows, i), columns);
    end_table(page, count);
}

static double site_count(json_t *library)
{
    return (double)count_at(library, "protected_count") + (double)count_at(library, "gap_count");
}

static void write_bar(FILE *page, json_t *library, double largest)
{
    static const char *const segments[][2] = {{"protected", "protected_count"},
                                              {"gap", "gap_count"}};

    fputs("<td class=\"chart\"><div class=\"bar\">", page);
    for (size_t i = 0; i < ARRAY_LENGTH(segments); i++) {
        long long count = count_at(library, segments[i][1]);

        if (count > 0)
            fprintf(page, "<i class=\"%s\" style=\"width:%.2f%%\"></i>", segments[i][0],
                    100 * (double)count / largest);
    }
    fputs("</div></td>", page);
}

static void write_chart(FILE *page, json_t *libraries)
{
    static const struct column columns[] = {
        {"Library", "source", CELL_FILE},
        {"Modules", "module_count", CELL_NUMBER},
        {"Unmodified by rule", "unmodified_count", CELL_NUMBER},
        {"Protected", "protected_count", CELL_NUMBER},
        {"Gaps", "gap_count", CELL_NUMBER},
        {0},
    };
    size_t count = json_array_size(libraries);
    double largest = 1;

    fputs("<h2>Coverage by library</h2>\n<p class=\"note\">Returns, indirect calls and indirect "
          "branches that need a check. The sites of a module that a rule admits unmodified are "
          "unchecked, and not counted.</p>\n",
          page);
    for (size_t i = 0; i < count; i++) {
        if (site_count(json_array_get(libraries, i)) > largest)
            largest = site_count(json_array_get(libraries, i));
    }
    begin_table(page, columns);
    fputs("<th><i class=\"key protected\"></i>protected <i class=\"key gap\"></i>gap</th>", page);
    for (size_t i = 0; i < count && i < ROW_LIMIT; i++) {
        write_cells(page, json_array_get(libraries, i), columns);
        write_bar(page, json_array_get(libraries, i), largest);
    }
    end_table(page, count);
}

static void write_figure(FILE *page, const char *label, long long count, bool is_bad)
{
    fprintf(page, "<div%s><b>%lld</b>%s</div>\n", is_bad && count ? " class=\"bad\"" : "", count,
            label);
}

static void write_figures(FILE *page, json_t *libraries, json_t *log)
{
    static const char *const keys[] = {"module_count", "protected_count", "gap_count"};
    json_t *sums = json_object();

    for (size_t i = 0; i < json_array_size(libraries); i++) {
        for (size_t key = 0; key < ARRAY_LENGTH(keys); key++)
            count_add(sums, keys[key], (uint64_t)count_at(json_array_get(libraries, i), keys[key]));
    }
    fputs("<div class=\"figures\">\n", page);
    write_figure(page, "modules", count_at(sums, "module_count"), false);
    write_figure(page, "protected sites", count_at(sums, "protected_count"), false);
    write_figure(page, "gaps", count_at(sums, "gap_count"), true);
    if (json_is_object(log)) {
        write_figure(page, "violations", count_at(log, "violation_count"), true);
        write_figure(page, "refusals", count_at(log, "refusal_count"), true);
        write_figure(page, "diagnostic findings", count_at(log, "finding_count"), true);
    }
    fputs("</div>\n", page);
    json_decref(sums);
}

static void write_log(FILE *page, json_t *log)
{
    static const struct column violations[] = {
        {"Times", "count", CELL_NUMBER},   {"Action", "action", CELL_TEXT},
        {"Kernel", "kernel", CELL_CODE},   {"Site", "class", CELL_TEXT},
        {"In", "function", CELL_CODE},     {"Offset", "offset", CELL_OFFSET},
        {"Line", "line", CELL_FILE},       {"Block", "block", CELL_NUMBER},
        {"Thread", "thread", CELL_NUMBER}, {"Bad target", "target", CELL_DIGEST},
        {"Module", "digest", CELL_DIGEST}, {0},
    };
    static const struct column memory_errors[] = {
        {"Times", "count", CELL_NUMBER},
        {"Action", "action", CELL_TEXT},
        {"Reason", "reason", CELL_TEXT},
        {"Detail", "message", CELL_TEXT},
        {"Allocated at", "allocated_at", CELL_CODE},
        {"Freed at", "freed_at", CELL_CODE},
        {"Found at", "found_at", CELL_CODE},
        {0},
    };
    static const struct column refusals[] = {
        {"Times", "count", CELL_NUMBER},
        {"Event", "event", CELL_TEXT},
        {"Reason", "reason", CELL_TEXT},
        {"Module", "digest", CELL_DIGEST},
        {"Source", "source", CELL_FILE},
        {"Detail", "message", CELL_TEXT},
        {0},
    };

    if (json_array_size(json_object_get(log, "failures")))
        fputs("<p class=\"warning\">Part of the log could not be read, so events may be "
              "missing.</p>\n",
              page);
    write_section(page, "Violations", "Thread and target are those of the first at each site.",
                  json_object_get(log, "violations"), violations);
    if (json_array_size(json_object_get(log, "memory_errors")))
        write_section(
            page, "Memory errors",
            "Violations that the allocation guard found. The detail is that of the first.",
            json_object_get(log, "memory_errors"), memory_errors);
    write_section(page, "Refusals",
                  "A miss or a finding is what diagnostic mode let through. "
                  "<code>warpguard explain MODULE</code> says what to do.",
                  json_object_get(log, "refusals"), refusals);
}

static void write_unusable(FILE *page, json_t *entries)
{
    static const struct column columns[] = {
        {"Module", "digest", CELL_DIGEST},
        {"Reason", "reason", CELL_TEXT},
        {"Detail", "message", CELL_TEXT},
        {0},
    };
    json_t *rows = json_deep_copy(entries);

    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_update(json_array_get(rows, i),
                           json_object_get(json_array_get(entries, i), "fault"));
    if (json_array_size(rows))
        write_section(page, "Unusable entries", "The shim refuses these.", rows, columns);
    json_decref(rows);
}

static void write_left_out(FILE *page, json_t *rows)
{
    static const struct column columns[] = {
        {"Library", "source", CELL_FILE},      {"GPU", "arch", CELL_TEXT},
        {"Kind", "kind", CELL_TEXT},           {"Modules", "count", CELL_NUMBER},
        {"Fragments", "fragments", CELL_FLAG}, {"Reason", "reason", CELL_TEXT},
        {"Detail", "message", CELL_TEXT},      {0},
    };

    if (json_array_size(rows))
        write_section(page, "Left out",
                      "What <code>add</code> could not protect when it last read each file. "
                      "It is not counted above.",
                      rows, columns);
}

void page_write(FILE *page, json_t *report)
{
    static const struct column gaps[] = {
        {"Library", "library", CELL_FILE},   {"Module", "digest", CELL_DIGEST},
        {"Site", "class", CELL_TEXT},        {"In", "function", CELL_CODE},
        {"Offset", "offset", CELL_OFFSET},   {"Reason", "reason", CELL_TEXT},
        {"Accepted", "accepted", CELL_FLAG}, {0},
    };
    json_t *log = json_object_get(report, "log");

    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<title>WarpGuard report</title>\n<style>\n" EMBEDDED_PAGE_CSS "</style>\n"
          "<h1>WarpGuard report</h1>\n",
          page);
    fprintf(page, "<p class=\"note\">%s, profile %s.</p>\n",
            json_is_object(log) ? "The modules of the logged runs" : "What the cache holds",
            text_at(report, "profile"));
    write_figures(page, json_object_get(report, "libraries"), log);
    if (json_is_object(log))
        write_log(page, log);
    write_chart(page, json_object_get(report, "libraries"));
    write_section(page, "Gaps in cached modules",
                  "Strict mode refuses a module until a rule accepts each of its gaps.",
                  json_object_get(report, "gaps"), gaps);
    write_left_out(page, json_object_get(report, "left_out"));
    write_unusable(page, json_object_get(report, "unusable"));
    fputs("</html>\n", page);
}
