#include "config/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"
#include "config/config_file.h"
#include "config/rules.h"
#include "config/settings.h"

enum {
    CONFIG_LIMIT_BYTES = 16 << 20,
    VARIABLE_BYTES = 64,
};

struct loader {
    struct config *config;
    const char *file; /* the one being read, or NULL */
    bool in_system_file;
    bool past_files;
    unsigned set_at_line[SETTING_COUNT]; /* in `file` */
    bool locked;
    bool locks_guard;           /* the system file turned it on */
    bool locks_shim;            /* likewise */
    bool pinned[SETTING_COUNT]; /* set by the system file */
};

/* A relative path in a file starts at that file, so it means the same from any working folder. */
static char *resolve_path(const struct loader *loader, const char *text, struct error *error)
{
    const char *home = secure_getenv("HOME");

    if (strncmp(text, "~/", 2) == 0) {
        /* Whoever sets HOME must not get to move a path that the system file names. */
        if (!loader->in_system_file && home && home[0] == '/')
            return text_format(error, "%s%s", home, text + 1);
        error_format(error, REASON_BAD_CONFIG, "`~` has no meaning here; give the full path");
        return NULL;
    }
    if (text[0] == '/' || !loader->file)
        return path_absolute(text, error);

    char *folder = path_folder(loader->file, error);
    char *path = folder ? text_format(error, "%s/%s", folder, text) : NULL;

    free(folder);
    return path;
}

static bool weakens(const struct loader *loader, enum setting setting, const char *value,
                    unsigned number)
{
    const struct config *config = loader->config;

    switch (setting) {
    case SETTING_MODE:
        return number > config->mode;
    case SETTING_ON_GAP:
        return number > config->on_gap;
    case SETTING_PROFILE:
        return number != config->profile && number != PROFILE_FULL;
    case SETTING_BOUNDS:
        return number < config->bounds;
    case SETTING_SUPPRESS_WRITES:
        return loader->pinned[setting] && config->suppress_writes && !number;
    case SETTING_REQUIRE_EXACT_RETURNS:
        return config->require_exact_returns && !number;
    case SETTING_REQUIRE_SHIM:
        return loader->locks_shim && !number;
    case SETTING_MIN_PATCHER_VERSION:
        return number < config->min_patcher_version;
    case SETTING_GUARD:
        return loader->locks_guard && !number;
    case SETTING_GUARD_FENCES:
        return loader->locks_guard && config->guard_fences && !number;
    case SETTING_KEY_FILE:
        /* Another key would let its owner write entries for the pinned cache. */
        if (loader->pinned[SETTING_CACHE] && !loader->pinned[SETTING_KEY_FILE])
            return true;
        /* fall through */
    default:
        return loader->pinned[setting] && strcmp(value, config->values[setting]) != 0;
    }
}

static bool locked_error(const struct loader *loader, const char *key, const char *value,
                         struct error *error)
{
    return error_set(error, REASON_CONFIG_LOCKED, "`%s = %s` would weaken the policy locked at %s",
                     key, value, loader->config->origins[SETTING_LOCK]);
}

static bool apply_setting(struct loader *loader, enum setting setting, const char *text,
                          struct error *error)
{
    unsigned number = 0;
    char *value = setting_is_path(setting) && text[0]
                      ? resolve_path(loader, text, error)
                      : setting_parse(setting, text, &number, error);

    if (!value)
        return false;
    if (loader->locked && weakens(loader, setting, value, number)) {
        free(value);
        return locked_error(loader, setting_names[setting], text, error);
    }

    const char *before = loader->config->values[setting];

    loader->config->is_overridden[setting] |=
        loader->past_files && (!before || strcmp(before, value) != 0);
    setting_store(loader->config, setting, value, number);
    loader->pinned[setting] |= loader->in_system_file;
    return true;
}

/* Takes `origin`, which is NULL if it could not be made. */
static bool set_origin(struct config *config, enum setting setting, char *origin)
{
    free(config->origins[setting]);
    config->origins[setting] = origin;
    return origin;
}

static bool apply_rule(struct loader *loader, enum rule_kind kind, const char *text, unsigned line,
                       struct error *error)
{
    struct config *config = loader->config;
    struct config_rule *rule = ARRAY_PUSH(config->rules, config->rule_count, error);

    if (!rule || !rule_parse(kind, text, rule, error))
        return false;
    if (loader->locked)
        return locked_error(loader, rule_names[kind], text, error);
    rule->origin = text_format(error, "%s:%u", loader->file, line);
    return rule->origin;
}

static bool apply_line(void *context, const char *key, const char *value, unsigned line,
                       struct error *error)
{
    struct loader *loader = context;
    unsigned index;

    if (name_lookup(rule_names, RULE_KIND_COUNT, key, &index))
        return apply_rule(loader, (enum rule_kind)index, value, line, error);
    if (!name_lookup(setting_names, SETTING_COUNT, key, &index))
        return error_set(error, REASON_BAD_CONFIG,
                         "unknown key `%s`; `warpguard config --help` lists the keys", key);
    if (loader->set_at_line[index])
        return error_set(error, REASON_BAD_CONFIG, "%s is already set on line %u", key,
                         loader->set_at_line[index]);
    if (index == SETTING_LOCK && !loader->in_system_file)
        return error_set(error, REASON_BAD_CONFIG, "only " CONFIG_SYSTEM_FILE " can set lock");
    loader->set_at_line[index] = line;
    return apply_setting(loader, (enum setting)index, value, error) &&
           set_origin(loader->config, (enum setting)index,
                      text_format(error, "%s:%u", loader->file, line));
}

/*
 * A dangling link or a closed folder may hide a policy, so only a plain "no such file" counts. The
 * user's file is another matter: services are often given a HOME that they cannot search.
 */
static bool is_absent(const char *path, bool may_be_closed)
{
    struct stat status;

    return lstat(path, &status) != 0 &&
           (errno == ENOENT || errno == ENOTDIR || (may_be_closed && errno == EACCES));
}

static bool apply_file(struct loader *loader, const char *path, struct error *error)
{
    struct buffer text = {0};

    if (!file_read(path, CONFIG_LIMIT_BYTES, &text, error)) {
        if (error->reason == REASON_IO)
            error->reason = REASON_BAD_CONFIG;
        return false;
    }
    loader->file = path;
    memset(loader->set_at_line, 0, sizeof(loader->set_at_line));

    bool ok = config_file_parse(buffer_bytes(&text), path, apply_line, loader, error);

    loader->file = NULL;
    buffer_free(&text);
    return ok;
}

static const char *variable(const char *name)
{
    const char *value = name ? secure_getenv(name) : NULL;

    return value && value[0] ? value : NULL;
}

/* WARPGUARD_RUN_MODE carries the flag of `run` that WARPGUARD_MODE must not override. */
static const char *flag_variable(const char *name, char text[VARIABLE_BYTES])
{
    if (name)
        (void)snprintf(text, VARIABLE_BYTES, "WARPGUARD_RUN%s", strchr(name, '_'));
    return name ? text : NULL;
}

const char *config_named_file(void)
{
    char name[VARIABLE_BYTES];
    const char *flag = variable(flag_variable(CONFIG_FILE_VARIABLE, name));

    return flag ? flag : variable(CONFIG_FILE_VARIABLE);
}

/* Sets `path` to NULL where the user has no such folder. */
static bool user_path(const char *xdg_variable, const char *under_home, const char *name,
                      char **path, struct error *error)
{
    const char *base = variable(xdg_variable);
    const char *home = variable("HOME");

    *path = NULL;
    if (base && base[0] == '/')
        *path = text_format(error, "%s/%s", base, name);
    else if (home && home[0] == '/')
        *path = text_format(error, "%s/%s/%s", home, under_home, name);
    else
        return true;
    return *path;
}

static bool apply_defaults(struct loader *loader, struct error *error)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        if (setting_defaults[setting] &&
            !apply_setting(loader, setting, setting_defaults[setting], error))
            return false;
    }
    /* Not ~/.cache, which cleaners empty: a lost entry stops a job. */
    return user_path("XDG_STATE_HOME", ".local/state", "warpguard",
                     &loader->config->values[SETTING_CACHE], error);
}

static bool apply_system_file(struct loader *loader, const char *path, struct error *error)
{
    loader->in_system_file = true;

    bool ok = is_absent(path, false) || apply_file(loader, path, error);

    loader->in_system_file = false;
    loader->locked = loader->config->lock;
    loader->locks_shim = loader->config->require_shim;
    loader->locks_guard = loader->config->guard;
    return ok;
}

static bool apply_user_file(struct loader *loader, const char *named, const char *system_file,
                            struct error *error)
{
    char **path = &loader->config->user_file;

    if (named) {
        *path = path_absolute(named, error);
        if (!*path)
            return false;
    } else if (!user_path("XDG_CONFIG_HOME", ".config", "warpguard.conf", path, error)) {
        return false;
    }
    if (*path && (named ? strcmp(*path, system_file) == 0 : is_absent(*path, true))) {
        free(*path);
        *path = NULL;
    }
    return !*path || apply_file(loader, *path, error);
}

static bool apply_override(struct loader *loader, enum setting setting, const char *text,
                           const char *prefix, const char *name, struct error *error)
{
    if (!text)
        return true;
    if (!apply_setting(loader, setting, text, error)) {
        if (!prefix[0] && error->reason == REASON_BAD_CONFIG)
            error->reason = REASON_USAGE;
        return error_context(error, "%s%s", prefix, name);
    }
    return set_origin(loader->config, setting, text_format(error, "%s%s", prefix, name));
}

static bool apply_overrides(struct loader *loader, const struct config_options *options,
                            struct error *error)
{
    loader->past_files = true;
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *name = setting_variables[setting];
        char text[VARIABLE_BYTES];
        const char *inherited = flag_variable(name, text);

        if (!apply_override(loader, setting, variable(name), "$", name, error) ||
            !apply_override(loader, setting, variable(inherited), "$", inherited, error) ||
            !apply_override(loader, setting, options->flags[setting], "", setting_flags[setting],
                            error))
            return false;
    }
    return true;
}

static bool publish_paths(struct config *config, struct error *error)
{
    char **values = config->values;

    if (!values[SETTING_KEY_FILE] && values[SETTING_CACHE]) {
        values[SETTING_KEY_FILE] = text_format(error, "%s/key", values[SETTING_CACHE]);
        if (!values[SETTING_KEY_FILE])
            return false;
    }
    config->cache = values[SETTING_CACHE];
    config->key_file = values[SETTING_KEY_FILE];
    config->log = values[SETTING_LOG];
    config->syslog = values[SETTING_SYSLOG];
    config->driver = values[SETTING_DRIVER];
    return true;
}

bool config_load(const struct config_options *options, struct config *config, struct error *error)
{
    static const struct config_options no_options;
    struct loader loader = {.config = config};

    options = options ? options : &no_options;
    *config = (struct config){0};

    const char *system_file = options->system_file ? options->system_file : CONFIG_SYSTEM_FILE;
    const char *named = options->user_file ? options->user_file : config_named_file();

    if (apply_defaults(&loader, error) && apply_system_file(&loader, system_file, error) &&
        apply_user_file(&loader, named, system_file, error) &&
        apply_overrides(&loader, options, error) && publish_paths(config, error))
        return true;
    config_free(config);
    return false;
}

static bool export_value(const char *name, const char *value, bool is_flag, struct error *error)
{
    char text[VARIABLE_BYTES];

    return !name || !value ||
           (setenv(name, value, 1) == 0 &&
            (!is_flag || setenv(flag_variable(name, text), value, 1) == 0)) ||
           error_no_memory(error);
}

bool config_export(const struct config *config, const struct config_options *options,
                   struct error *error)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (!export_value(setting_variables[setting], config->values[setting],
                          options->flags[setting], error))
            return false;
    /* There is no user's file if the flag names the system's. */
    return export_value(CONFIG_FILE_VARIABLE,
                        config->user_file || !options->user_file ? config->user_file
                                                                 : CONFIG_SYSTEM_FILE,
                        options->user_file, error);
}

void config_free(struct config *config)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        free(config->values[setting]);
        free(config->origins[setting]);
    }
    for (size_t i = 0; i < config->rule_count; i++) {
        free(config->rules[i].value);
        free(config->rules[i].origin);
    }
    free(config->rules);
    free(config->user_file);
    *config = (struct config){0};
}
