#include "tools/inputs.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

#include "common/file.h"
#include "image/scan.h"
#include "tools/libraries.h"

const char *input_label(const struct input *input)
{
    static const char helper_input[] = "/proc/self/fd/";

    if (strncmp(input->path, helper_input, strlen(helper_input)) == 0 || input->from_log)
        return "(seen at run time)";
    return input->path;
}

void inputs_fail(struct inputs *inputs, const char *path, const struct error *error)
{
    size_t length = strlen(path);
    bool is_named = error->reason == REASON_IO ? strstr(error->message, path) != NULL
                                               : strncmp(error->message, path, length) == 0 &&
                                                     error->message[length] == ':';
    int status = fail_in(is_named ? "" : path, error);
    json_t *failure = json_fault(error);

    if (!inputs->failures) {
        inputs->failures = json_array();
        inputs->status = status;
    }
    json_object_set_new(failure, "file", json_text(path));
    json_array_append_new(inputs->failures, failure);
}

json_t *inputs_failures(const struct inputs *inputs)
{
    return inputs->failures ? json_incref(inputs->failures) : json_array();
}

static void fail_with_errno(struct inputs *inputs, const char *path, int cause)
{
    struct error error;

    errno = cause;
    file_format_error(&error, "read", path);
    inputs_fail(inputs, path, &error);
}

void file_identity(const struct stat *status, char identity[FILE_IDENTITY_BYTES])
{
    snprintf(identity, FILE_IDENTITY_BYTES, "%llx:%llx", (unsigned long long)status->st_dev,
             (unsigned long long)status->st_ino);
}

/* Where the path of this file goes: into a new input, or among the aliases of an earlier one. */
static char **make_room(struct inputs *inputs, const struct stat *status, bool named,
                        struct error *error)
{
    char identity[FILE_IDENTITY_BYTES];
    struct input *input;

    file_identity(status, identity);
    if (!inputs->seen)
        inputs->seen = json_object();
    if (json_object_get(inputs->seen, identity)) {
        input = &inputs->files[count_at(inputs->seen, identity)];
        return ARRAY_PUSH(input->aliases, input->alias_count, error);
    }
    input = ARRAY_PUSH(inputs->files, inputs->count, error);
    if (!input)
        return NULL;
    json_object_set_new(inputs->seen, identity, json_count(inputs->count - 1));
    input->named = named;
    return &input->path;
}

static void add_file(struct inputs *inputs, const char *path, const struct stat *status, bool named)
{
    struct error error;

    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");

    char *absolute = path_absolute(path, &error);
    char **room = absolute ? make_room(inputs, status, named, &error) : NULL;

    if (room) {
        *room = absolute;
    } else {
        free(absolute);
        inputs_fail(inputs, path, &error);
    }
}

static int compare_names(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

/* Links to files are followed, as package managers install by link. Links to folders are not. */
static void add_folder(struct inputs *inputs, const char *path)
{
    char *roots[] = {(char *)path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    const FTSENT *node;
    struct stat status;

    if (!tree) {
        fail_with_errno(inputs, path, errno);
        return;
    }
    for (errno = 0; (node = fts_read(tree)); errno = 0) {
        if (node->fts_info == FTS_DNR || node->fts_info == FTS_ERR || node->fts_info == FTS_NS)
            fail_with_errno(inputs, node->fts_path, node->fts_errno);
        else if (stat(node->fts_path, &status) == 0 && S_ISREG(status.st_mode))
            add_file(inputs, node->fts_path, &status, false);
    }
    if (errno)
        fail_with_errno(inputs, path, errno);
    fts_close(tree);
}

static void add_library(void *context, const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0)
        add_file(context, path, &status, false);
    else
        fail_with_errno(context, path, errno);
}

static bool is_program(const char *path)
{
    struct bytes content;
    struct error ignored; /* the scan reports an unreadable file */
    bool answer = file_map(path, &content, &ignored) && scan_is_program(content);

    file_unmap(&content);
    return answer;
}

void inputs_add(struct inputs *inputs, const char *path, bool with_libraries)
{
    struct stat status;
    struct error error;

    if (stat(path, &status) != 0) {
        fail_with_errno(inputs, path, errno);
    } else if (S_ISDIR(status.st_mode)) {
        add_folder(inputs, path);
    } else {
        add_file(inputs, path, &status, true);
        if (with_libraries && is_program(path) &&
            !libraries_visit(path, add_library, inputs, &error))
            inputs_fail(inputs, path, &error);
    }
}

bool inputs_add_member(struct inputs *inputs, size_t archive_index, const char *name,
                       struct error *error)
{
    char *path = text_format(error, "%s/%s", inputs->files[archive_index].path, name);
    struct input *input = path ? ARRAY_PUSH(inputs->files, inputs->count, error) : NULL;

    if (input)
        *input = (struct input){.path = path, .is_member = true};
    else
        free(path);
    return input;
}

void inputs_free(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        struct input *input = &inputs->files[i];

        for (size_t alias = 0; alias < input->alias_count; alias++)
            free(input->aliases[alias]);
        free(input->aliases);
        free(input->path);
    }
    free(inputs->files);
    json_decref(inputs->seen);
    json_decref(inputs->failures);
}
