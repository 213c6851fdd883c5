/* A stand-in for the driver's PTX compiler, a library beside it. The toolkit's ptxas does the work.
 */
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_FLAGS = 64,
    OUT_OF_MEMORY = 5,
    COMPILATION_FAILURE = 3,
};

/* Its files are the text, the cubin and the log. */
struct compiler {
    int files[3];
};

#define CALL(name, ...)                                                                            \
    __attribute__((visibility("default"))) int nvPTXCompiler##name(__VA_ARGS__);                   \
    int nvPTXCompiler##name(__VA_ARGS__)

CALL(Create, struct compiler **compiler, size_t size, const char *text)
{
    if (!(*compiler = malloc(sizeof(**compiler))))
        return OUT_OF_MEMORY;
    for (int i = 0; i < 3; i++)
        (*compiler)->files[i] = memfd_create("ptx", MFD_CLOEXEC);
    return write((*compiler)->files[0], text, size) == (ssize_t)size ? 0 : OUT_OF_MEMORY;
}

CALL(Destroy, struct compiler **compiler)
{
    for (int i = 0; i < 3; i++)
        close((*compiler)->files[i]);
    free(*compiler);
    return 0;
}

static void trace_flags(int count, char *const *flags)
{
    const char *path = getenv("STANDIN_TRACE");
    FILE *trace = path ? fopen(path, "ae") : NULL;
    const char *max_registers = "255";

    if (!trace)
        return;
    fputs("{\"call\":\"nvPTXCompilerCompile\",\"compiler_flags\":[", trace);
    for (int i = 0; i < count; i++) {
        fprintf(trace, "%s\"%s\"", i ? "," : "", flags[i]);
        if (strstr(flags[i], "--maxrregcount="))
            max_registers = strchr(flags[i], '=') + 1;
    }
    fprintf(trace, "],\"max_registers\":%s}\n", max_registers);
    fclose(trace);
}

CALL(Compile, struct compiler *compiler, int count, char *const *flags)
{
    char *chosen = getenv("STANDIN_PTXAS");
    char *arguments[MAX_FLAGS] = {chosen ? chosen : (char[]){"ptxas"},
                                  (char[]){"--output-file=/dev/stdout"}, (char[]){"/dev/stdin"}};
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status;

    trace_flags(count, flags);
    memcpy(arguments + 3, flags, (size_t)count * sizeof(*flags));
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, compiler->files[i], i);

    bool ok = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ) == 0 &&
              waitpid(child, &status, 0) == child && status == 0;

    posix_spawn_file_actions_destroy(&actions);
    return ok ? 0 : COMPILATION_FAILURE;
}

#define DEFINE_OUTPUT(name, index)                                                                 \
    CALL(Get##name##Size, struct compiler *compiler, size_t *size)                                 \
    {                                                                                              \
        *size = (size_t)lseek(compiler->files[index], 0, SEEK_END);                                \
        return 0;                                                                                  \
    }                                                                                              \
    CALL(Get##name, struct compiler *compiler, void *content)                                      \
    {                                                                                              \
        int file = compiler->files[index];                                                         \
                                                                                                   \
        return pread(file, content, (size_t)lseek(file, 0, SEEK_END), 0) < 0;                      \
    }

DEFINE_OUTPUT(CompiledProgram, 1)
DEFINE_OUTPUT(ErrorLog, 2)
