#include "manifests/tidy.h"

#include <iconv.h>
#include <string.h>

static bool starts_with(struct bytes text, size_t at, const char *prefix)
{
    struct bytes part;

    return bytes_slice(text, at, strlen(prefix), &part) && part.data &&
           memcmp(part.data, prefix, part.size) == 0;
}

static bool from_utf16(struct bytes text, struct buffer *json, struct error *error)
{
    if (!buffer_append(json, NULL, 2 * text.size, error))
        return false;

    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    char *input = (char *)text.data;
    char *output = (char *)json->data;
    size_t room = json->size;

    if ((intptr_t)converter == -1)
        return error_set(error, REASON_BAD_MANIFEST, "the text is UTF-16; save it as UTF-8");

    bool converted = iconv(converter, &input, &text.size, &output, &room) != (size_t)-1;

    (void)iconv_close(converter);
    json->size -= room;
    return converted || error_set(error, REASON_BAD_MANIFEST, "the text is not valid UTF-16");
}

/* The position just past the string or comment that starts at `at`, or `at` if neither does. */
static size_t skip_string(struct bytes text, size_t at)
{
    if (text.data[at] != '"')
        return at;
    for (at++; at < text.size && text.data[at] != '"'; at++)
        at += text.data[at] == '\\';
    return at + 1;
}

static size_t skip_comment(struct bytes text, size_t at)
{
    bool block = starts_with(text, at, "/*");
    size_t end = at + 2;

    if (!block && !starts_with(text, at, "//") && text.data[at] != '#')
        return at;
    if (!block) {
        for (end = at; end < text.size && text.data[end] != '\n' && text.data[end] != '\r';)
            end++;
        return end;
    }
    while (end < text.size && !starts_with(text, end, "*/"))
        end++;
    return end < text.size ? end + 2 : text.size;
}

static void blank_extras(struct buffer *json)
{
    uint8_t *comma = NULL;

    for (size_t at = 0; at < json->size;) {
        size_t comment_end = skip_comment(buffer_bytes(json), at);
        size_t string_end = skip_string(buffer_bytes(json), at);
        uint8_t character = json->data[at];

        if (comment_end > at) {
            for (; at < comment_end; at++)
                json->data[at] = json->data[at] == '\n' ? '\n' : ' ';
            continue;
        }
        if (comma && (character == ']' || character == '}'))
            *comma = ' ';
        if (character > ' ')
            comma = character == ',' ? &json->data[at] : NULL;
        at = string_end > at ? string_end : at + 1;
    }
}

bool manifest_tidy(struct bytes text, struct buffer *json, struct error *error)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    bool wide = starts_with(text, 0, "\xff\xfe") || starts_with(text, 0, "\xfe\xff");

    if (wide ? !from_utf16(text, json, error) : !buffer_append(json, text.data, text.size, error))
        return false;
    if (starts_with(buffer_bytes(json), 0, utf8_mark))
        memset(json->data, ' ', strlen(utf8_mark));
    blank_extras(json);
    return true;
}
