/* cuLink*, for one PTX input, which the toolkit's ptxas compiles. */
#include "tests/driver/standin.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "image/size.h"

struct CUlinkState_st {
    unsigned sm;
    unsigned max_registers;
    struct buffer cubin;
};

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *names, void **values, CUlinkState *state)
{
    ENTER();
    if (!stream_context(NULL))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!(*state = calloc(1, sizeof(**state))))
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*state)->sm = device_sm(stream_context(NULL)->device);
    (*state)->max_registers = 255;
    for (unsigned i = 0; i < count; i++)
        if (names[i] == CU_JIT_MAX_REGISTERS)
            (*state)->max_registers = (unsigned)(uintptr_t)values[i];
    return CUDA_SUCCESS;
}

static bool run_ptxas(CUlinkState state, int input, int output)
{
    char *chosen = getenv("STANDIN_PTXAS");
    char *program = chosen ? chosen : (char[]){"ptxas"};
    char words[4][48];
    char *arguments[] = {program, words[0], words[1], words[2], words[3], NULL};
    char path[32];
    struct error error;
    pid_t child;
    int status;

    snprintf(path, sizeof(path), "/proc/self/fd/%d", output);
    snprintf(words[0], sizeof(words[0]), "--gpu-name=sm_%u", state->sm);
    snprintf(words[1], sizeof(words[1]), "--maxrregcount=%u", state->max_registers);
    snprintf(words[2], sizeof(words[2]), "--output-file=%s", path);
    snprintf(words[3], sizeof(words[3]), "/proc/self/fd/%d", input);
    return posix_spawnp(&child, program, NULL, NULL, arguments, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0 &&
           file_read(path, IMAGE_MAX_CODE_BYTES, &state->cubin, &error);
}

CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned count, CUjit_option *names, void **values)
{
    ENTER();
    (void)name, (void)count, (void)names, (void)values;
    if (type != CU_JIT_INPUT_PTX || state->cubin.size > 0)
        return CUDA_ERROR_NOT_SUPPORTED;

    int input = memfd_create("ptx", 0);
    int output = memfd_create("cubin", 0);
    bool ok = dprintf(input, "%.*s", (int)size, (const char *)data) > 0 &&
              run_ptxas(state, input, output);

    close(input);
    close(output);
    trace("{\"call\":\"%s\",\"max_registers\":%u}", __func__, state->max_registers);
    return ok ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}

CUresult cuLinkComplete(CUlinkState state, void **cubin, size_t *size)
{
    *cubin = state->cubin.data;
    *size = state->cubin.size;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState state)
{
    buffer_free(&state->cubin);
    free(state);
    return CUDA_SUCCESS;
}
