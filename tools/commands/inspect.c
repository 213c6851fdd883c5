#include <pthread.h>
#include <stdlib.h>

#include "common/file.h"
#include "tools/modules.h"
#include "tools/pipeline/pipeline.h"
#include "tools/report/coverage.h"

struct inspection {
    const struct config *config;
    pthread_mutex_t mutex; /* covers the rest */
    struct coverage linked;
    struct coverage relocatable;
    json_t *modules; /* a slot for each place, so that threads do not change the order */
    size_t refused_count;
    size_t unmodified_count;
    size_t compiled_count;
};

/* No check goes into a module that a rule admits as it is. */
static bool exclude_sites(struct manifest *manifest, struct error *error)
{
    for (size_t i = 0; i < manifest->site_count; i++) {
        struct manifest_site *site = &manifest->sites[i];

        if (site->site_class == SITE_DIRECT_CALL) {
            site->outcome = OUTCOME_FIXED_EDGE;
        } else if (site->outcome == OUTCOME_PROTECTED || outcome_is_gap(site->outcome)) {
            site->outcome = OUTCOME_PROFILE_EXCLUDED;
            site->precision = PRECISION_NONE;
            free(site->reason);
            site->reason = text_format(error, "a rule admits the module unmodified");
            if (!site->reason)
                return false;
        }
    }
    return true;
}

static bool record_module(struct inspection *inspection, const struct module *module,
                          const struct manifest *manifest, bool unmodified, struct error *error)
{
    json_t *sites = unmodified || manifest->relocatable
                        ? json_array()
                        : weak_sites_json(manifest, &module->key.digest, module->source, NULL,
                                          inspection->config);
    bool refused = !weak_sites_accepted(sites);
    struct image_target target = module->key.ptx_sm
                                     ? (struct image_target){.sm = module->key.ptx_sm}
                                     : module->place->entry.target;
    json_t *item =
        json_pack("{so so so sb sb sb sb so}", "digest", json_digest(&module->key.digest), "source",
                  json_text(module->source), "arch", json_arch(target), "ptx",
                  module->key.ptx_sm != 0, "relocatable", manifest->relocatable, "unmodified",
                  unmodified, "refused", refused, "sites", sites);

    pthread_mutex_lock(&inspection->mutex);
    json_array_set_new(inspection->modules, module->index, item);
    inspection->refused_count += refused;
    inspection->unmodified_count += unmodified;
    inspection->compiled_count += module->key.ptx_sm != 0;

    bool ok = coverage_add(manifest->relocatable ? &inspection->relocatable : &inspection->linked,
                           manifest, error);

    pthread_mutex_unlock(&inspection->mutex);
    return ok;
}

static enum handled inspect_cubin(struct inspection *inspection, const struct module *module,
                                  struct bytes cubin, struct error *error)
{
    bool unmodified = config_admits_unmodified(inspection->config, &module->key.digest);
    struct manifest manifest;

    if (!patch_plan(cubin, module->key.profile, NULL, &manifest, error))
        return HANDLED_FAILED;

    bool ok = (!unmodified || exclude_sites(&manifest, error)) &&
              record_module(inspection, module, &manifest, unmodified, error);

    manifest_free(&manifest);
    return ok ? HANDLED_OK : HANDLED_FATAL;
}

static enum handled inspect_module(void *context, const struct module *module, struct error *error)
{
    struct inspection *inspection = context;
    struct buffer cubin = {0};

    if (!module->key.ptx_sm)
        return inspect_cubin(inspection, module, module->bytes, error);

    enum handled handled = module_compile(inspection->config, module, &cubin, error)
                               ? inspect_cubin(inspection, module, buffer_bytes(&cubin), error)
                               : HANDLED_LEFT_OUT;

    buffer_free(&cubin);
    return handled;
}

static void print_refused(json_t *modules)
{
    enum {
        SHOWN_MODULES = 10
    };
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(modules); i++) {
        json_t *module = json_array_get(modules, i);

        if (!flag_at(module, "refused") || count++ >= SHOWN_MODULES)
            continue;
        putchar('\n');
        say("Strict mode would refuse %.12s (%s) of %s:", text_at(module, "digest"),
            text_at(module, "arch"), text_at(module, "source"));
        weak_sites_print(json_object_get(module, "sites"));
    }
    if (count > SHOWN_MODULES)
        say("... and %lld more %s; --json lists them all",
            COUNTED(count - SHOWN_MODULES, "module"));
}

static void print_inspection(json_t *result)
{
    json_t *relocatable = json_object_get(result, "relocatable");

    if (json_array_size(json_object_get(result, "modules")) == 0)
        return;
    say("%lld %s, profile %s", COUNTED(count_at(result, "module_count"), "module"),
        text_at(result, "profile"));
    putchar('\n');
    coverage_print(result);
    if (count_at(relocatable, "module_count"))
        say("Not counted: %lld relocatable %s, which can be patched only once linked",
            COUNTED(count_at(relocatable, "module_count"), "module"));
    if (count_at(result, "ptx_skipped_count"))
        say("Not counted: %lld PTX %s, left uncompiled",
            COUNTED(count_at(result, "ptx_skipped_count"), "module"));
    print_refused(json_object_get(result, "modules"));
}

static json_t *json_inspection(struct inspection *inspection, const struct module_set *set,
                               json_t *left_out)
{
    json_t *result = coverage_finish(&inspection->linked);
    size_t skipped_count = set->dropped_ptx_count + set->uncompiled_count;

    for (size_t i = set->count; i-- > 0;) {
        if (json_is_null(json_array_get(inspection->modules, i)))
            json_array_remove(inspection->modules, i);
    }
    json_object_set_new(result, "profile", json_string(profile_names[set->config->profile]));
    json_object_set_new(result, "refused_count", json_count(inspection->refused_count));
    json_object_set_new(result, "unmodified_count", json_count(inspection->unmodified_count));
    json_object_set_new(result, "ptx_count",
                        json_count(inspection->compiled_count + skipped_count));
    json_object_set_new(result, "ptx_skipped_count", json_count(skipped_count));
    json_object_set(result, "left_out", left_out);
    json_object_set_new(result, "relocatable", coverage_finish(&inspection->relocatable));
    json_object_set_new(result, "modules", inspection->modules);
    json_object_set_new(result, "failures", inputs_failures(&set->inputs));
    return result;
}

static int inspect(const struct invocation *call, struct module_set *set)
{
    struct inspection inspection = {.config = &call->config, .mutex = PTHREAD_MUTEX_INITIALIZER};

    modules_find(set, call);
    modules_drop_ptx(set, option_given(call, OPTION_NO_PTX) ? module_is_bare_ptx
                                                            : module_is_loadable_ptx);
    inspection.modules = json_array();
    for (size_t i = 0; i < set->count; i++)
        json_array_append_new(inspection.modules, json_null());
    modules_process(set, "inspecting modules", inspect_module, &inspection);

    json_t *left_out = left_out_list(&set->left_out, set->config);
    bool fails = (inspection.refused_count && option_given(call, OPTION_FAIL_ON_GAP)) ||
                 (left_out_matters(left_out) && option_given(call, OPTION_FAIL_ON_SKIP));

    output_result(call, json_inspection(&inspection, set, left_out), print_inspection);
    left_out_complain(left_out);
    json_decref(left_out);

    int status = modules_status(set);

    return status == STATUS_OK && fails ? STATUS_VERDICT : status;
}

static int run(const struct invocation *call)
{
    return modules_run(call, false, inspect);
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "count the control-flow sites in files, and what would protect each",
    .operands = "FILE...",
    .description =
        "Finds the GPU code in programs, libraries, archives, fatbins, cubins and folders,\n"
        "and says what `add` would do with each site. It changes nothing. Without --arch it\n"
        "takes the code for the GPUs present, or all code if there are none. PTX is compiled\n"
        "with NVIDIA's driver or ptxas; each file with code that is left out is named.\n",
    .examples = "  $ warpguard inspect --arch sm_90 ./app\n"
                "  $ warpguard inspect --arch sm_80 --arch sm_90 --fail-on-gap --json .venv\n",
    .options = ALLOW(ARCH) | ALLOW(JOBS) | ALLOW(PROFILE) | ALLOW(NO_LIBRARIES) | ALLOW(NO_PTX) |
               ALLOW(ON_GAP) | ALLOW(FAIL_ON_GAP) | ALLOW(FAIL_ON_SKIP) | ALLOW(JSON),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run,
};
