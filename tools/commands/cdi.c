/*
 * A spec of the Container Device Interface. Everything is mounted at the path that it has on the
 * host, so that the paths in config files and the link to the helper hold inside too.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/handoff.h"
#include "common/file.h"
#include "common/log.h"
#include "tools/commands/run.h"
#include "tools/output.h"
#include "tools/shim_folder.h"

#define CDI_VERSION "0.5.0"
#define CDI_KIND "warpguard/shim"
#define PROBE_FILE "warpguard-probe"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static bool is_device_name(const char *name)
{
    size_t length = strlen(name);

    return length && strspn(name, ALPHANUMERIC "_-.") == length && strchr(ALPHANUMERIC, name[0]) &&
           strchr(ALPHANUMERIC, name[length - 1]);
}

static bool append_mount(json_t *mounts, const char *path, bool is_writable, struct error *error)
{
    if (access(path, F_OK) != 0)
        return file_error(error, "mount", path);
    return json_array_append_new(mounts, json_pack("{ss ss s[ssss]}", "hostPath", path,
                                                   "containerPath", path, "options", "bind",
                                                   is_writable ? "rw" : "ro", "nosuid", "nodev")) ==
               0 ||
           error_set(error, REASON_USAGE, "the path %s is not UTF-8", path);
}

static bool mount_code(json_t *mounts, const char *shim_folder, struct error *error)
{
    char command[PATH_MAX];

    return (realpath("/proc/self/exe", command) ||
            file_error(error, "resolve", "/proc/self/exe")) &&
           append_mount(mounts, command, false, error) &&
           append_mount(mounts, shim_folder, false, error);
}

/* Writers replace the cache's files, which shows through the mount of a folder only. */
static bool mount_cache(json_t *mounts, const struct config *config, struct error *error)
{
    if (!config->cache)
        return error_set(error, REASON_CACHE_MISSING, "no cache folder is set");
    if (access(config->key_file, F_OK) != 0)
        return error_set(error, REASON_CACHE_MISSING, "there is no cache in %s yet", config->cache);

    size_t length = strlen(config->cache);
    bool holds_key =
        strncmp(config->key_file, config->cache, length) == 0 && config->key_file[length] == '/';

    return append_mount(mounts, config->cache, config->mode == MODE_AUTO, error) &&
           (holds_key || append_mount(mounts, config->key_file, false, error));
}

/* Its folder, since logs are rotated. The container can write to all that is in it. */
static bool mount_log(json_t *mounts, const char *pattern, struct error *error)
{
    char path[PATH_MAX];

    if (!log_expand_path(pattern, path, error))
        return false;
    *strrchr(path, '/') = '\0';

    /* /tmp, /var/log and their like would hide the image's own, and open the host's to it. */
    bool is_dedicated = strstr(basename(path), "warpguard");

    return is_dedicated ? append_mount(mounts, path, true, error)
                        : error_set(error, REASON_BAD_CONFIG,
                                    "containers will write to the log's folder, so give it one of "
                                    "its own with `warpguard` in its name, not %s/",
                                    path);
}

static bool mount_settings(json_t *mounts, const struct config *config, struct error *error)
{
    return (access(CONFIG_SYSTEM_FILE, F_OK) != 0 ||
            append_mount(mounts, CONFIG_SYSTEM_FILE, false, error)) &&
           (!config->user_file || append_mount(mounts, config->user_file, false, error)) &&
           (!config->log || mount_log(mounts, config->log, error)) &&
           (!config->syslog || append_mount(mounts, config->syslog, true, error));
}

/*
 * LD_LIBRARY_PATH is left alone, as a spec can only replace the image's. What the files set is left
 * to them, so that a change to one reaches new containers, except paths that depend on HOME.
 */
static json_t *json_variables(const struct config *config, const char *shim_folder)
{
    json_t *variables =
        json_pack("[oo]", json_sprintf("LD_AUDIT=%s/" HANDOFF_AUDIT_FILE, shim_folder),
                  json_sprintf("GLIBC_TUNABLES=" HANDOFF_TLS_TUNABLE "%d", HANDOFF_TLS_ROOM_BYTES));

    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *name = setting_variables[setting];
        const char *value = config->values[setting];

        if (name && value && (config->is_overridden[setting] || value[0] == '/'))
            json_array_append_new(variables, json_sprintf("%s=%s", name, value));
    }
    if (config->user_file)
        json_array_append_new(variables,
                              json_sprintf(CONFIG_FILE_VARIABLE "=%s", config->user_file));
    return variables;
}

/* Its failure stops the container: see shim/loader/probe.c. */
static json_t *json_hooks(const char *shim_folder)
{
    return json_pack("[{ss so s[soo]}]", "hookName", "startContainer", "path",
                     json_sprintf("%s/" PROBE_FILE, shim_folder), "args", PROBE_FILE,
                     json_sprintf("%s/" HANDOFF_AUDIT_FILE, shim_folder),
                     json_sprintf("%s/" HANDOFF_SHIM_FILE, shim_folder));
}

static void write_spec(FILE *out, json_t *spec)
{
    json_dumpf(spec, out, JSON_INDENT(2));
    fputc('\n', out);
}

static bool make_spec(const struct config *config, const char *name, json_t **spec,
                      struct error *error)
{
    char shim_folder[PATH_MAX];
    json_t *mounts = json_array();
    bool ok = shim_find(shim_folder, error) && handoff_inject(shim_folder, error) &&
              mount_code(mounts, shim_folder, error) && mount_cache(mounts, config, error) &&
              mount_settings(mounts, config, error);

    if (ok)
        *spec = json_pack("{ss ss s[{ss s{so sO so}}]}", "cdiVersion", CDI_VERSION, "kind",
                          CDI_KIND, "devices", "name", name, "containerEdits", "env",
                          json_variables(config, shim_folder), "mounts", mounts, "hooks",
                          json_hooks(shim_folder));
    json_decref(mounts);
    return ok;
}

static int run(const struct invocation *call)
{
    const char *name = call->operand_count ? call->operands[0] : "default";
    const char *output = option_value(call, OPTION_OUTPUT);
    json_t *spec = NULL;
    struct error error;
    bool ok = (is_device_name(name) ||
               error_set(&error, REASON_USAGE,
                         "a name has letters and digits, and `_`, `-` or `.` between them")) &&
              make_spec(&call->config, name, &spec, &error) &&
              (!output || output_write_with(output, write_spec, spec, &error));

    if (ok && output)
        say("Give containers the device " CDI_KIND "=%s beside NVIDIA's", name);
    else if (ok)
        write_spec(stdout, spec);
    json_decref(spec);
    return ok ? STATUS_OK : fail(&error);
}

const struct command cdi_command = {
    .name = "cdi",
    .summary = "write a CDI spec that protects unmodified container images",
    .operands = "[NAME]",
    .description =
        "Describes a device, " CDI_KIND "=NAME, for the Container Device Interface. A\n"
        "container that is given it gets this host's shim, config files and cache, and the\n"
        "settings of these flags. Only auto mode lets it write the cache. One whose C library\n"
        "cannot load the shim does not start. NAME is `default` unless given.\n",
    .examples = "  $ warpguard cdi -o /etc/cdi/warpguard.json\n"
                "  $ warpguard cdi --mode auto --cache /var/lib/warpguard-trials trials\n",
    .options = SHIM_OPTIONS | ALLOW(OUTPUT),
    .max_operands = 1,
    .run = run,
};
