/*
 * Does by hand what nvcc 11 generates, so that only CUDA 11's libcudart is needed:
 *
 *     cuda11_program LIBCUDART FATBIN
 *
 * Prints the result of the launch and the value that the kernel `scale` left.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>

struct dim3 {
    unsigned x, y, z;
};

static void *runtime;

/* Calls a function of the runtime, given its result and parameter types. */
#define CALL(name, result, ...) (__extension__(result(*)(__VA_ARGS__)) dlsym(runtime, name))

int main(int count, char **words)
{
    static _Alignas(8) char fatbin[1 << 20];
    static char stub;
    static struct {
        int magic, version;
        const void *data, *unused;
    } wrapper = {0x466243b1, 1, fatbin, NULL};
    FILE *file = count == 3 ? fopen(words[2], "rb") : NULL;

    if (!file || !fread(fatbin, 1, sizeof(fatbin), file) || !(runtime = dlopen(words[1], RTLD_NOW)))
        return 2;

    void **handle = CALL("__cudaRegisterFatBinary", void **, void *)(&wrapper);

    CALL("__cudaRegisterFunction", void, void **, char *, const char *, const char *, int, void *,
         void *, void *, void *, void *)
    (handle, &stub, "scale", "scale", -1, NULL, NULL, NULL, NULL, NULL);
    CALL("__cudaRegisterFatBinaryEnd", void, void **)(handle);

    int *value;
    char factor = 3;
    void *arguments[] = {&value, &factor};
    const struct dim3 one = {1, 1, 1};

    if (CALL("cudaMallocHost", int, int **, size_t)(&value, sizeof(*value)) != 0)
        return 3;
    *value = 7;

    int result = CALL("cudaLaunchKernel", int, char *, struct dim3, struct dim3, void **, size_t,
                      void *)(&stub, one, one, arguments, 0, NULL);

    CALL("cudaDeviceSynchronize", int, void)();
    printf("%d %d\n", result, *value);
    return 0;
}
