#include "tools/libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "tools/output.h"

#define ARROW " => "

/* Ours, and not the one that the program names: that could be any executable at all. */
static const char *system_loader(void)
{
    Dl_info info;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
    return dladdr((void *)getauxval(AT_BASE), &info) ? info.dli_fname : NULL;
}

/* Returns 0 or an errno value. The loader's environment has nothing that would load more code. */
static int spawn_loader(const char *program, int output, pid_t *child)
{
    static char trace[] = "LD_TRACE_LOADED_OBJECTS=1";
    char *arguments[] = {(char *)system_loader(), (char *)program, NULL};
    char *environment[] = {trace, NULL, NULL};
    posix_spawn_file_actions_t actions;

    for (char **variable = environ; *variable && !environment[1]; variable++) {
        if (strncmp(*variable, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) == 0)
            environment[1] = *variable;
    }

    int cause = arguments[0] ? posix_spawn_file_actions_init(&actions) : ENOENT;

    if (cause)
        return cause;
    cause = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (!cause)
        cause = posix_spawn(child, arguments[0], &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* A line is "NAME => PATH (ADDRESS)", "NAME => not found" or "PATH (ADDRESS)". */
static const char *parse_line(const char *program, char *line)
{
    char *name = line + strspn(line, "\t ");
    char *arrow = strstr(name, ARROW);
    char *path = arrow ? arrow + strlen(ARROW) : name;
    char *address = strrchr(path, '(');

    if (arrow)
        *arrow = '\0';
    if (strncmp(basename(name), "libcuda.so", strlen("libcuda.so")) == 0)
        return NULL;
    if (arrow && !address)
        complain("%s needs %s, which was not found; add it yourself if it has GPU code", program,
                 name);
    if (!address || address == path || !strchr(path, '/'))
        return NULL;
    address[-1] = '\0';
    return path;
}

static bool read_listing(const char *program, int input, void (*visit)(void *, const char *),
                         void *context)
{
    FILE *listing = fdopen(input, "r");
    char *line = NULL;
    size_t capacity = 0;

    if (!listing) {
        close(input);
        return false;
    }
    while (getline(&line, &capacity, listing) > 0) {
        const char *path = parse_line(program, line);

        if (path)
            visit(context, path);
    }

    bool complete = feof(listing);

    free(line);
    fclose(listing);
    return complete;
}

bool libraries_visit(const char *program, void (*visit)(void *context, const char *path),
                     void *context, struct error *error)
{
    /* $ORIGIN starts at the real file when the kernel starts a program, so it must here too. */
    char resolved[PATH_MAX];
    int ends[2];
    pid_t child = 0;
    int status;

    if (!realpath(program, resolved) || pipe2(ends, O_CLOEXEC) != 0)
        return file_error(error, "list the libraries of", program);

    bool started = spawn_loader(resolved, ends[1], &child) == 0;

    close(ends[1]);

    bool complete = read_listing(program, ends[0], visit, context);

    if (!started || waitpid(child, &status, 0) != child || status != 0 || !complete)
        return error_set(error, REASON_BAD_IMAGE,
                         "the dynamic loader cannot list its libraries; try --no-libraries");
    return true;
}
