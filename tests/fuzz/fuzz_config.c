/* The input is a user's file under a locked system file, and then a system file itself. */
#include "config/config.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static const char *locked_file(void)
{
    static const char text[] = "lock = true\nmode = auto\ncache = /locked\n";
    static char path[32];

    if (!path[0]) {
        int descriptor = memfd_create("locked", 0);

        require(write(descriptor, text, strlen(text)) > 0);
        snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
    }
    return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file((struct bytes){data, size});
    struct config config;
    struct error error;

    if (config_load(&(struct config_options){locked_file(), path, {0}}, &config, &error)) {
        require(config.mode != MODE_DIAGNOSTIC && config.on_gap == ON_GAP_REFUSE &&
                config.profile == PROFILE_FULL && config.lock && config.rule_count == 0 &&
                strcmp(config.key_file, "/locked/key") == 0);
        config_free(&config);
    }
    if (config_load(&(struct config_options){.system_file = path}, &config, &error))
        config_free(&config);
    return 0;
}
