/*
 * Finds the driver in one of the ways that programs do, and prints the result of loading a cubin:
 *
 *     find_driver CUBIN [dlopen NAME | dlmopen NAME]
 *
 * Built with -DLINKED it is linked to the driver, and needs no way.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int cuInit(unsigned flags);

int main(int count, char **words)
{
    void *driver = RTLD_DEFAULT;
    void *handle;

#ifdef LINKED
    cuInit(0);
#endif
    if (count == 4) {
        driver = strcmp(words[2], "dlmopen") == 0 ? dlmopen(LM_ID_NEWLM, words[3], RTLD_NOW)
                                                  : dlopen(words[3], RTLD_NOW);
        if (!driver)
            return fprintf(stderr, "%s\n", dlerror());
    }

    int (*init)(unsigned) = __extension__(int (*)(unsigned)) dlsym(driver, "cuInit");
    int (*load)(void **, const char *, ...) =
        __extension__(int (*)(void **, const char *, ...)) dlsym(driver, "cuLibraryLoadFromFile");

    init(0);
    printf("%d\n", load(&handle, words[1], NULL, NULL, 0, NULL, NULL, 0));
    return 0;
}
