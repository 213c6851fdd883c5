/* Has the system's loader give every program the shim, whatever its environment or privileges. */
#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/driver_path.h"
#include "common/file.h"
#include "tools/output.h"
#include "tools/shim_folder.h"

/* ldconfig reads these files in order, and a name's first folder wins. */
#define LOADER_FILE "/etc/ld.so.conf.d/00-0-warpguard.conf"
#define LDCONFIG "/sbin/ldconfig"

static bool rebuild_loader_cache(struct error *error)
{
    /* -X leaves the links in library folders alone. */
    char *arguments[] = {(char[]){LDCONFIG}, (char[]){"-X"}, NULL};
    char *environment[] = {NULL};
    pid_t child;
    int status;

    errno = posix_spawn(&child, LDCONFIG, NULL, NULL, arguments, environment);
    if (errno || waitpid(child, &status, 0) != child)
        return file_error(error, "run", LDCONFIG);
    return status == 0 || error_set(error, REASON_IO, LDCONFIG " failed");
}

static bool is_enabled(char first[PATH_MAX])
{
    if (!driver_path_first_cached(first))
        first[0] = '\0';
    return first[0] && driver_path_is_shim(first);
}

static bool disable(struct error *error)
{
    char first[PATH_MAX];

    if (unlink(LOADER_FILE) != 0 && errno != ENOENT)
        return file_error(error, "remove", LOADER_FILE);
    if (!rebuild_loader_cache(error))
        return false;
    return !is_enabled(first) ||
           error_set(error, REASON_IO, "another entry of /etc/ld.so.conf names %.400s", first);
}

static bool write_loader_file(const char *folder, struct error *error)
{
    char *text = text_format(error, "# `warpguard host disable` undoes this.\n%s\n", folder);
    bool ok =
        text && file_write(LOADER_FILE, (struct bytes){(uint8_t *)text, strlen(text)}, 0644, error);

    free(text);
    return ok;
}

/* Privileged programs will load the shim, so whoever could change it could become root. */
static bool enable(struct error *error)
{
    char folder[PATH_MAX];
    char first[PATH_MAX];
    struct error ignored;

    if (!shim_find(folder, error))
        return false;
    if (!shim_check_access(folder, true, error))
        return error_context(error, "install WarpGuard as root first");
    if (!driver_path_search_system(first))
        return error_set(error, REASON_NO_DRIVER, "the system's loader knows no driver");
    if (!write_loader_file(folder, error))
        return false;
    if (rebuild_loader_cache(error) &&
        (is_enabled(first) ||
         error_set(error, REASON_NO_SHIM, "the loader still takes %.400s first", first)))
        return true;
    if (unlink(LOADER_FILE) != 0 || !rebuild_loader_cache(&ignored))
        complain("check " LOADER_FILE ", and run ldconfig");
    return false;
}

static void print_state(json_t *state)
{
    const char *library = text_at(state, "library");

    say("%s: the system's loader gives programs %s",
        flag_at(state, "enabled") ? "Enabled" : "Not enabled", library[0] ? library : "no driver");
}

static int run(const struct invocation *call)
{
    const char *action = call->operands[0];
    bool is_query = strcmp(action, "status") == 0;
    char first[PATH_MAX];
    struct error error;
    bool ok = is_query;

    if (strcmp(action, "enable") == 0) {
        /* With a broken config, every CUDA program on the host would be refused. */
        error = call->config_fault;
        ok = error.reason == REASON_NONE && enable(&error);
    } else if (strcmp(action, "disable") == 0) {
        ok = disable(&error);
    } else if (!is_query) {
        error_format(&error, REASON_USAGE, "expected `enable`, `disable` or `status`");
    }
    if (!ok)
        return fail(&error);

    bool enabled = is_enabled(first);

    output_result(
        call,
        json_pack("{sb so}", "enabled", enabled, "library", json_text(first[0] ? first : NULL)),
        print_state);
    return is_query && !enabled ? STATUS_VERDICT : STATUS_OK;
}

const struct command host_command = {
    .name = "host",
    .summary = "give the shim to every program on this host, or stop doing so",
    .operands = "enable|disable|status",
    .description =
        "`enable` puts the shim before the driver in the system's loader, through the "
        "file\n" LOADER_FILE ". It then reaches privileged programs,\n"
        "and those that nobody starts under `run`. They follow " CONFIG_SYSTEM_FILE ", so fill\n"
        "the cache first. `disable` undoes it. Both need root. `status` exits with 1 if it\n"
        "is not enabled.\n",
    .examples = "  $ sudo warpguard host enable\n"
                "  $ warpguard host status\n",
    .options = ALLOW(JSON),
    .min_operands = 1,
    .max_operands = 1,
    .tolerates_bad_config = true,
    .run = run,
};
