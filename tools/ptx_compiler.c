#include "tools/ptx_compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/real_driver.h"
#include "common/file.h"
#include "image/size.h"

#define LIBRARY_NAME "libnvidia-ptxjitcompiler.so.1"

/* As NVIDIA documents them. Their header is not part of every toolkit. Each gives 0 on success. */
struct library {
    int (*Create)(void **compiler, size_t text_size, const char *text);
    int (*Destroy)(void **compiler);
    int (*Compile)(void *compiler, int flag_count, const char *const *flags);
    int (*GetCompiledProgramSize)(void *compiler, size_t *size);
    int (*GetCompiledProgram)(void *compiler, void *cubin);
    int (*GetErrorLogSize)(void *compiler, size_t *size);
    int (*GetErrorLog)(void *compiler, void *log);
};

enum {
    LIBRARY_OUT_OF_MEMORY = 5,
    LOG_MAX_BYTES = 1 << 26,
};

/* Warnings can come before the line that matters. */
static bool reject(struct buffer *log, struct error *error)
{
    const char *line = buffer_append(log, NULL, 1, error) ? (const char *)log->data : "";
    const char *cause = strstr(line, " error ") ? strstr(line, " error ") : strstr(line, " fatal ");
    const char *newline = cause ? memrchr(line, '\n', (size_t)(cause - line)) : NULL;

    if (newline)
        line = newline + 1;
    return error_set(error, REASON_BAD_PTX, "the PTX does not compile: %.*s",
                     (int)strcspn(line, "\n"), *line ? line : "the compiler gave no reason");
}

/* A driver in a `compat` folder has its own compiler beside it. */
static void *open_library(const char *driver_path)
{
    struct error ignored;
    void *driver = real_driver_open(driver_path, &ignored);
    char path[PATH_MAX + sizeof(LIBRARY_NAME)];
    void *library = NULL;

    if (!driver)
        return NULL;
    if (dlinfo(driver, RTLD_DI_ORIGIN, path) == 0) {
        (void)snprintf(path + strlen(path), sizeof(path) - strlen(path), "/" LIBRARY_NAME);
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    return library ? library : dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);
}

static bool find_call(void *handle, const char *name, void *call)
{
    void *address = dlsym(handle, name);

    memcpy(call, &address, sizeof(address));
    return address;
}

static bool find_library(const char *driver_path, struct library *library)
{
    void *handle = open_library(driver_path);

#define FIND(name) find_call(handle, "nvPTXCompiler" #name, (void *)&library->name)
    return handle && FIND(Create) && FIND(Destroy) && FIND(Compile) &&
           FIND(GetCompiledProgramSize) && FIND(GetCompiledProgram) && FIND(GetErrorLogSize) &&
           FIND(GetErrorLog);
#undef FIND
}

/* A log's size does not count its NUL. */
static bool fetch(void *compiler, int (*get_size)(void *, size_t *), int (*get)(void *, void *),
                  struct buffer *out, struct error *error)
{
    size_t size = 0;

    if (get_size(compiler, &size) == 0 && !buffer_reserve(out, size + 1, error))
        return false;
    if (!out->data || get(compiler, out->data) != 0)
        return error_set(error, REASON_BAD_PTX, "the PTX compiler gave no output");
    out->size = size;
    return true;
}

static bool run_library(const struct library *library, const char *const *flags, size_t flag_count,
                        struct bytes text, struct buffer *cubin, struct error *error)
{
    struct buffer source = {0};
    struct buffer log = {0};
    void *compiler = NULL;
    bool ok = buffer_append(&source, text.data, text.size, error) &&
              buffer_append(&source, NULL, 1, error);
    int result = ok ? library->Create(&compiler, text.size, (const char *)source.data)
                    : LIBRARY_OUT_OF_MEMORY;

    if (result == 0)
        result = library->Compile(compiler, (int)flag_count, flags);
    if (result == 0)
        ok = fetch(compiler, library->GetCompiledProgramSize, library->GetCompiledProgram, cubin,
                   error);
    else if (result == LIBRARY_OUT_OF_MEMORY)
        ok = error_no_memory(error);
    else
        ok = fetch(compiler, library->GetErrorLogSize, library->GetErrorLog, &log, error) &&
             reject(&log, error);
    if (compiler)
        (void)library->Destroy(&compiler);
    buffer_free(&source);
    buffer_free(&log);
    return ok;
}

/* Returns 0 or an errno value. The files become its standard input, output and error. */
static int spawn_ptxas(char *const *arguments, const int files[3], pid_t *child)
{
    const char *toolkit = secure_getenv("CUDA_HOME");
    char path[PATH_MAX];
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);

    if (cause)
        return cause;
    for (int i = 0; !cause && i < 3; i++)
        cause = posix_spawn_file_actions_adddup2(&actions, files[i], i);
    (void)snprintf(path, sizeof(path), "%s/bin/ptxas", toolkit ? toolkit : "/usr/local/cuda");
    if (!cause)
        cause = posix_spawnp(child, "ptxas", &actions, NULL, arguments, environ);
    if (cause == ENOENT)
        cause = posix_spawn(child, path, &actions, NULL, arguments, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static bool read_back(int file, size_t limit, struct buffer *content, struct error *error)
{
    char path[32];

    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    return file_read(path, limit, content, error);
}

static bool run_ptxas_on(const int files[3], const char *const *flags, size_t flag_count,
                         struct buffer *cubin, struct error *error)
{
    const char *arguments[PTX_COMPILER_MAX_FLAGS + 4] = {"ptxas", "--output-file=/proc/self/fd/1",
                                                         "/proc/self/fd/0"};
    struct buffer log = {0};
    pid_t child = 0;
    int status;

    memcpy((void *)(arguments + 3), (const void *)flags, flag_count * sizeof(*flags));

    int cause = spawn_ptxas((char *const *)arguments, files, &child);

    if (cause == ENOENT)
        return error_set(error, REASON_NO_DRIVER,
                         "compiling PTX needs NVIDIA's driver, or ptxas in PATH or CUDA_HOME");
    if (cause || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
        return error_set(error, REASON_IO, "cannot run ptxas: %s", strerror(cause ? cause : errno));
    if (status == 0)
        return read_back(files[STDOUT_FILENO], IMAGE_MAX_CODE_BYTES, cubin, error);
    if (WIFSIGNALED(status))
        return error_set(error, REASON_BAD_PTX, "ptxas died of signal %d", WTERMSIG(status));

    bool ok = read_back(files[STDERR_FILENO], LOG_MAX_BYTES, &log, error) && reject(&log, error);

    buffer_free(&log);
    return ok;
}

static bool run_ptxas(const char *const *flags, size_t flag_count, struct bytes text,
                      struct buffer *cubin, struct error *error)
{
    int files[3];
    bool ok = true;

    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        ok &= (files[i] = memfd_create("ptxas", MFD_CLOEXEC)) >= 0;
    if (ok && write(files[STDIN_FILENO], text.data, text.size) == (ssize_t)text.size)
        ok = run_ptxas_on(files, flags, flag_count, cubin, error);
    else
        ok = error_set(error, REASON_IO, "cannot pass the PTX to ptxas: %s", strerror(errno));
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        if (files[i] >= 0)
            (void)close(files[i]);
    return ok;
}

bool ptx_compiler_run(const char *driver_path, const char *const *flags, size_t flag_count,
                      struct bytes text, struct buffer *cubin, struct error *error)
{
    struct library library;

    if (find_library(driver_path, &library))
        return run_library(&library, flags, flag_count, text, cubin, error);
    return run_ptxas(flags, flag_count, text, cubin, error);
}
