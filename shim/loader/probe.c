/*
 * warpguard-probe LIBRARY...
 *
 * Fails unless this system can load each library. A loader skips an audit library that needs a
 * later C library, and the program then runs unprotected, so a container runs this before its own
 * command.
 */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        if (!dlopen(arguments[i], RTLD_NOW | RTLD_LOCAL)) {
            fprintf(stderr, "warpguard: cannot load the shim: %s\n", dlerror());
            return 1;
        }
    }
    return 0;
}
