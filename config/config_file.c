#include "config/config_file.h"

#include <ini.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "common/file.h"

#define BLANKS " \t\r"
#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    LINE_BYTES = PATH_MAX + 128,
};

struct parser {
    struct bytes rest;
    unsigned line;
    bool failed;
    config_file_visitor *visit;
    void *context;
    struct error *error;
};

static void skip(struct bytes *text, size_t count)
{
    text->data += count;
    text->size -= count;
}

static bool is_blank(int character)
{
    return character != '\0' && strchr(BLANKS, character);
}

/* Takes a line that ends in LF, CRLF or a lone CR. */
static struct bytes take_line(struct bytes *rest)
{
    struct bytes line = {rest->data, 0};

    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    skip(rest, line.size);
    if (rest->size && rest->data[0] == '\r')
        skip(rest, 1);
    if (rest->size && rest->data[0] == '\n')
        skip(rest, 1);
    return line;
}

/* A line pasted from a web page can have these around its key. In a value they are left alone. */
static void blank_no_break_spaces(char *line)
{
    bool past_key = false;

    for (char *at = line; *at; at++) {
        if (strncmp(at, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0)
            memset(at, ' ', strlen(NO_BREAK_SPACE));
        if (past_key && !is_blank(*at))
            break;
        past_key |= *at == '=' || *at == ':';
    }

    const char *start = line + strspn(line, BLANKS);

    memmove(line, start, strlen(start) + 1);
}

/*
 * Feeds inih one line. Left to itself, it would take an indented line for a continuation of the one
 * before, and the tail of a long line for a line of its own.
 */
static char *read_line(char *out, int capacity, void *stream)
{
    struct parser *parser = stream;

    if (parser->failed || parser->rest.size == 0)
        return NULL;

    struct bytes line = take_line(&parser->rest);

    parser->line++;
    while (line.size && is_blank(line.data[0]))
        skip(&line, 1);
    if (line.size && (line.data[0] == '#' || line.data[0] == ';'))
        line.size = 0;
    if (line.size + 2 > (size_t)capacity) {
        error_format(parser->error, REASON_BAD_CONFIG, "the line is longer than %d characters",
                     capacity - 2);
        parser->failed = true;
        return NULL;
    }
    memcpy(out, line.data, line.size);
    out[line.size] = '\0';
    blank_no_break_spaces(out);
    return out;
}

/* Not tolower, whose answer depends on the locale of the program that the shim is in. */
static void normalize_key(const char *name, char key[LINE_BYTES])
{
    size_t length = strnlen(name, LINE_BYTES - 1);

    for (size_t i = 0; i < length; i++) {
        key[i] = name[i];
        if (name[i] >= 'A' && name[i] <= 'Z')
            key[i] = (char)(name[i] - 'A' + 'a');
        else if (name[i] == '-')
            key[i] = '_';
    }
    key[length] = '\0';
}

/* Outside quotes, a comment starts at a '#' that follows a blank, so a path may hold one. */
static size_t bare_length(const char *text)
{
    size_t length = 0;

    while (text[length] && !(text[length] == '#' && (length == 0 || is_blank(text[length - 1]))))
        length++;
    while (length && is_blank(text[length - 1]))
        length--;
    return length;
}

static bool normalize_value(const char *text, char value[LINE_BYTES], struct error *error)
{
    size_t length = bare_length(text);

    if (text[0] == '"' || text[0] == '\'') {
        const char *end = strchr(text + 1, text[0]);

        if (!end)
            return error_set(error, REASON_BAD_CONFIG, "the closing quote is missing");
        if (bare_length(end + 1) != 0)
            return error_set(error, REASON_BAD_CONFIG, "text follows the closing quote");
        text++;
        length = (size_t)(end - text);
    }
    if (length >= LINE_BYTES)
        return error_set(error, REASON_BAD_CONFIG, "the value is too long");
    memcpy(value, text, length);
    value[length] = '\0';
    return true;
}

static bool handle_pair(struct parser *parser, const char *section, const char *name,
                        const char *text)
{
    char key[LINE_BYTES];
    char value[LINE_BYTES];

    if (section[0] && strcasecmp(section, "warpguard") != 0)
        return error_set(parser->error, REASON_BAD_CONFIG,
                         "this key is in the unknown section [%s]; remove the heading", section);
    normalize_key(name, key);
    return normalize_value(text, value, parser->error) &&
           parser->visit(parser->context, key, value, parser->line, parser->error);
}

static int on_pair(void *user, const char *section, const char *name, const char *text)
{
    struct parser *parser = user;

    parser->failed = !handle_pair(parser, section, name, text);
    return 1;
}

bool config_file_parse(struct bytes text, const char *name, config_file_visitor *visit,
                       void *context, struct error *error)
{
    struct parser parser = {.rest = text_skip_byte_order_mark(text),
                            .visit = visit,
                            .context = context,
                            .error = error};

    if (text.size && memchr(text.data, '\0', text.size))
        return error_set(error, REASON_BAD_CONFIG,
                         "%s:1: the file is UTF-16 or binary; save it as UTF-8", name);
#ifdef HAVE_INI_MAX_LINE
    /* Debian's inih takes this at run time. Elsewhere its built-in limit is the one reported. */
    ini_max_line = LINE_BYTES;
#endif

    int bad_line = ini_parse_stream(read_line, &parser, on_pair, &parser);

    if (bad_line < 0)
        return error_no_memory(error);
    if (bad_line > 0)
        return error_set(error, REASON_BAD_CONFIG, "%s:%d: expected `key = value`", name, bad_line);
    return !parser.failed || error_context(error, "%s:%u", name, parser.line);
}
