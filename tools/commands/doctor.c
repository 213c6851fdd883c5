#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/handoff.h"
#include "common/file.h"
#include "tools/entries.h"
#include "tools/gpu.h"
#include "tools/self_test.h"
#include "tools/shim_folder.h"

enum {
    CHILD_LIMIT_SECONDS = 120,
};

/* Shared with children. CUDA does not survive a fork, so this process never starts it. */
struct probe {
    const struct config *config;
    struct gpu_list list;
    struct self_test test;
    bool ok;
    struct error error;
};

static bool list_gpus(struct probe *probe)
{
    return gpu_list_load(probe->config, &probe->list, &probe->error);
}

static bool test_gpu(struct probe *probe)
{
    return self_test_run(probe->config, &probe->test, &probe->error);
}

static bool in_child(bool (*step)(struct probe *), struct probe *probe)
{
    probe->ok = false;
    error_format(&probe->error, REASON_DRIVER_FAILED, "the test process crashed or hung");

    pid_t child = fork();

    if (child == 0) {
        alarm(CHILD_LIMIT_SECONDS);
        probe->ok = step(probe);
        _exit(0);
    }
    if (child < 0 || waitpid(child, NULL, 0) != child)
        return file_error(&probe->error, "start", "a test process");
    return probe->ok;
}

/* `result` is "ok", "warning" or "failed". Takes `detail`. */
static void record(json_t *checks, const char *name, const char *result, json_t *detail)
{
    json_array_append_new(
        checks, json_pack("{ss ss so}", "name", name, "result", result, "detail", detail));
}

static void record_fault(json_t *checks, const char *name, const char *result,
                         const struct error *error)
{
    record(checks, name, result, json_text(error->message));
    json_object_set_new(json_array_get(checks, json_array_size(checks) - 1), "fault",
                        json_fault(error));
}

struct census {
    size_t usable_count;
    size_t unusable_count;
    struct error fault;
};

static bool count_item(void *context, struct store *store, const struct store_item *item,
                       struct error *error)
{
    struct census *census = context;

    (void)store;
    (void)error;
    census->usable_count += item->usable;
    if (!item->usable && census->unusable_count++ == 0)
        census->fault = item->fault;
    return true;
}

static void check_cache(json_t *checks, const struct config *config)
{
    struct census census = {0};
    struct error error;

    if (!entries_each(config, count_item, &census, &error)) {
        record_fault(checks, "cache", error.reason == REASON_CACHE_MISSING ? "warning" : "failed",
                     &error);
    } else if (census.unusable_count) {
        error_prepend(&census.fault, "%zu of its entries cannot be used", census.unusable_count);
        record_fault(checks, "cache", "failed", &census.fault);
    } else {
        record(checks, "cache", "ok",
               json_sprintf("%lld %s, and a private key", COUNTED(census.usable_count, "module")));
    }
}

static void record_pass(json_t *checks, const char *label, const struct self_test *test)
{
    record(checks, "gpu", test->skipped_trap || test->has_no_records ? "warning" : "ok",
           json_sprintf("%s ran the control%s%s", label,
                        test->skipped_trap ? ", but no trap was tested: under MPS it would reach "
                                             "other clients (--trap tests it anyway)"
                                           : " and trapped a deliberate violation",
                        test->has_no_records ? "; this host cannot register memory, so a violation "
                                               "shows only as a failed launch"
                                             : ""));
}

/* Where bounds checks are off, that they would not work is only worth a warning. */
static void check_bounds(json_t *checks, const char *label, struct probe *probe)
{
    probe->test.of_bounds = true;
    if (in_child(test_gpu, probe)) {
        record(checks, "bounds", "ok",
               json_sprintf("%s trapped a deliberate overflow%s", label,
                            probe->config->bounds ? "" : "; `bounds = writes` turns this on"));
    } else {
        error_prepend(&probe->error, "%s", label);
        record_fault(checks, "bounds", probe->config->bounds ? "failed" : "warning", &probe->error);
    }
    probe->test.of_bounds = false;
}

static void check_gpus(json_t *checks, struct probe *probe)
{
    if (!in_child(list_gpus, probe)) {
        error_prepend(&probe->error, "there is no GPU, so no kernel ran and no trap was tested");
        record_fault(checks, "gpu", "failed", &probe->error);
        return;
    }
    record(checks, "driver", "ok",
           json_sprintf("CUDA %d.%d", probe->list.driver_version / 1000,
                        probe->list.driver_version % 1000 / 10));
    for (int ordinal = 0; ordinal < (int)probe->list.count; ordinal++) {
        json_t *name = json_text(probe->list.gpus[ordinal].name);
        json_t *label = json_sprintf("GPU %d (%s, sm_%u)", ordinal, json_string_value(name),
                                     probe->list.gpus[ordinal].sm);

        probe->test.ordinal = ordinal;
        probe->test.sm = probe->list.gpus[ordinal].sm;
        if (in_child(test_gpu, probe)) {
            record_pass(checks, json_string_value(label), &probe->test);
            if (!probe->test.skipped_trap)
                check_bounds(checks, json_string_value(label), probe);
        } else {
            error_prepend(&probe->error, "%s", json_string_value(label));
            record_fault(checks, "gpu", "failed", &probe->error);
        }
        json_decref(name);
        json_decref(label);
    }
}

static void check_all(json_t *checks, const struct config *config, struct probe *probe)
{
    char folder[PATH_MAX];
    struct error error;

    record(checks, "config", config->mode == MODE_DIAGNOSTIC ? "warning" : "ok",
           json_sprintf("%s mode%s, profile %s, bounds %s", mode_names[config->mode],
                        config->mode == MODE_DIAGNOSTIC ? ", which stops nothing" : "",
                        profile_names[config->profile], bounds_mode_names[config->bounds]));
    check_cache(checks, config);
    probe->config = config;
    check_gpus(checks, probe);
    /* Last, since it changes the environment. */
    if (shim_find(folder, &error) && handoff_inject(folder, &error))
        record(checks, "shim", "ok", json_text(folder));
    else
        record_fault(checks, "shim", "failed", &error);
}

static void print_checks(json_t *result)
{
    json_t *checks = json_object_get(result, "checks");

    for (size_t i = 0; i < json_array_size(checks); i++) {
        json_t *check = json_array_get(checks, i);
        const char *remedy = text_at(json_object_get(check, "fault"), "remedy");

        say("%-7s  %-6s  %s", text_at(check, "result"), text_at(check, "name"),
            text_at(check, "detail"));
        if (remedy[0])
            say("%-7s  %-6s  next: %s", "", "", remedy);
    }
}

static int run(const struct invocation *call)
{
    struct probe *probe =
        mmap(NULL, sizeof(*probe), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct error error;
    bool healthy = true;

    if (probe == MAP_FAILED) {
        (void)error_no_memory(&error);
        return fail(&error);
    }

    json_t *checks = json_array();

    probe->test.may_trap_others = option_given(call, OPTION_TRAP);
    if (call->config_fault.reason == REASON_NONE)
        check_all(checks, &call->config, probe);
    else
        record_fault(checks, "config", "failed", &call->config_fault);
    munmap(probe, sizeof(*probe));
    for (size_t i = 0; i < json_array_size(checks); i++)
        healthy &= strcmp(text_at(json_array_get(checks, i), "result"), "failed") != 0;
    output_result(call, json_pack("{sb so}", "healthy", healthy, "checks", checks), print_checks);
    return healthy ? STATUS_OK : STATUS_VERDICT;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check the set-up, and that a violation traps on each GPU",
    .description =
        "Checks the config, the cache, its key and the shim. Then, on each visible GPU, it\n"
        "runs a small patched kernel with a good function pointer and with a bad one, which\n"
        "must trap, and likewise one that stores past an object's end. The driver may log each\n"
        "trap as a GPU fault. Under MPS they are left out unless --trap is given. Exits with 1\n"
        "if a check fails or there is no GPU.\n",
    .examples = "  $ warpguard doctor\n",
    .options = ALLOW(BOUNDS) | ALLOW(TRAP) | ALLOW(JSON),
    .tolerates_bad_config = true,
    .run = run,
};
