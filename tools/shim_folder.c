#include "tools/shim_folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/handoff.h"
#include "common/file.h"
#include "tools/embedded.h"

/* The places are relative to the command, so a build or an installed tree works wherever it is put.
 */
bool shim_inject(char folder[PATH_MAX], struct error *error)
{
    static const char *const places[] = {"../shim", INSTALLED_SHIM_FOLDER};
    char command[PATH_MAX];
    char candidate[2 * PATH_MAX];
    char unused[PATH_MAX];

    if (!realpath("/proc/self/exe", command))
        return file_error(error, "resolve", "/proc/self/exe");
    folder = folder ? folder : unused;
    *basename(command) = '\0';
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        snprintf(candidate, sizeof(candidate), "%s%s", command, places[i]);
        if (realpath(candidate, folder))
            return handoff_inject(folder, error);
    }
    return error_set(error, REASON_NO_SHIM, "the shim's folder %.400s is missing; install again",
                     candidate);
}
