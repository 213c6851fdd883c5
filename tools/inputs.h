/* The files that a command line stands for, once folders and libraries are followed. */
#ifndef WARPGUARD_TOOLS_INPUTS_H
#define WARPGUARD_TOOLS_INPUTS_H

#include <sys/stat.h>

#include "tools/output.h"

enum {
    FILE_IDENTITY_BYTES = 40,
};

struct input {
    char *path;     /* absolute, with links as they were named */
    bool named;     /* by the user, so it is a mistake if it is not code */
    bool from_log;  /* a program asked for it, so it is wanted whatever GPUs this host has */
    char **aliases; /* the paths of other links to it that were met */
    size_t alias_count;
    bool is_member; /* of a wheel or tar file, whose path begins its own; it is read from a spool */
};

/* A failure is reported at once and kept here, and the other files go on. Zero it to start. */
struct inputs {
    struct input *files;
    size_t count;
    json_t *seen;     /* each file's index, so that one with several names is read once */
    json_t *failures; /* of json_fault objects with a "file" */
    int status;       /* of the first failure */
};

/* A text that is the same for all of a file's names. */
void file_identity(const struct stat *status, char identity[FILE_IDENTITY_BYTES]);

/* Adds a file, or all that a folder holds. */
void inputs_add(struct inputs *inputs, const char *path, bool with_libraries);
/* Adds a member of the input at `archive_index`, as the last input. */
MUST_CHECK bool inputs_add_member(struct inputs *inputs, size_t archive_index, const char *name,
                                  struct error *error);
/* What to call the file. One that only carried a module from a running program has no name. */
const char *input_label(const struct input *input);
void inputs_fail(struct inputs *inputs, const char *path, const struct error *error);
/* A new reference to an array, which may be empty. */
json_t *inputs_failures(const struct inputs *inputs);
void inputs_free(struct inputs *inputs);

#endif
