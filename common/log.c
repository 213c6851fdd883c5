#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

bool log_expand_path(const char *pattern, char path[PATH_MAX], struct error *error)
{
    size_t length = 0;

    path[0] = '\0';
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && at[1] == 'p')
            length += (size_t)snprintf(path + length, PATH_MAX - length, "%d", getpid());
        else
            length += (size_t)snprintf(path + length, PATH_MAX - length, "%c", *at);
        if (length >= PATH_MAX)
            return error_set(error, REASON_IO, "the log's path is too long");
        if (at[0] == '%' && (at[1] == 'p' || at[1] == '%'))
            at++;
    }
    return true;
}

/* The length of the UTF-8 character at `text`, or 0 if it is malformed or a control. */
static size_t printable_length(const uint8_t *text)
{
    static const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};

    if (text[0] < 0x80)
        return text[0] >= 0x20 && text[0] != 0x7f;

    size_t length = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));

    if (length < 2 || length > 4)
        return 0;

    uint32_t point = text[0] & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }

    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;

    return point >= lowest[length] && point <= 0x10ffff && !is_surrogate ? length : 0;
}

void log_make_printable(char *text)
{
    while (*text) {
        size_t length = printable_length((const uint8_t *)text);

        if (length == 0)
            *text = '?';
        text += length ? length : 1;
    }
}

static json_t *field_value(const struct log_field *field)
{
    if (!field->text)
        return json_integer((json_int_t)field->number);

    char *text = strdup(field->text);

    if (!text)
        return NULL;
    log_make_printable(text);

    json_t *value = json_string(text);

    free(text);
    return value;
}

static void format_time(char *text, size_t size)
{
    struct timespec now = {0};
    struct tm utc = {0};

    (void)clock_gettime(CLOCK_REALTIME, &now);
    (void)gmtime_r(&now.tv_sec, &utc);

    size_t length = strftime(text, size, "%Y-%m-%dT%H:%M:%S", &utc);

    (void)snprintf(text + length, size - length, ".%03ldZ", now.tv_nsec / 1000000);
}

/* NULL if memory runs out. */
static char *format_event(const char *event, const struct log_field *fields, size_t field_count)
{
    char time_text[64];

    format_time(time_text, sizeof(time_text));

    json_t *object = json_pack("{si ss si ss}", "version", LOG_VERSION, "time", time_text, "pid",
                               getpid(), "event", event);
    bool ok = object != NULL;

    for (size_t i = 0; ok && i < field_count; i++)
        ok = json_object_set_new(object, fields[i].name, field_value(&fields[i])) == 0;

    char *text = ok ? json_dumps(object, JSON_COMPACT) : NULL;

    json_decref(object);
    return text;
}

static bool append_line(const char *path, const char *line, size_t size, struct error *error)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);

    if (file < 0)
        return error_set(error, REASON_IO, "cannot open the log %s: %s", path, strerror(errno));

    ssize_t written = TEMP_FAILURE_RETRY(write(file, line, size));
    int cause = written < 0 ? errno : ENOSPC;

    (void)close(file);
    if (written != (ssize_t)size)
        return error_set(error, REASON_IO, "cannot write the log %s: %s", path, strerror(cause));
    return true;
}

bool log_append(const char *pattern, const char *event, const struct log_field *fields,
                size_t field_count, struct error *error)
{
    char path[PATH_MAX];

    if (!log_expand_path(pattern, path, error))
        return false;

    char *line = format_event(event, fields, field_count);

    if (!line)
        return error_no_memory(error);

    size_t length = strlen(line);

    line[length] = '\n';

    bool ok = append_line(path, line, length + 1, error);

    free(line);
    return ok;
}
