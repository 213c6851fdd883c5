#include <string.h>
#include <strings.h>

#include "cache/admission.h"
#include "tools/entries.h"
#include "tools/modules.h"
#include "tools/pipeline/pipeline.h"
#include "tools/report/weak_sites.h"

struct explanation {
    const struct config *config;
    json_t *modules;
};

/* `fault` is NULL for a module that strict mode admits. */
static json_t *json_verdict(json_t *digest, const char *source, bool unmodified,
                            const struct error *fault, json_t *sites)
{
    return json_pack("{so so sb sb so so}", "digest", digest, "source", json_text(source),
                     "refused", fault != NULL, "unmodified", unmodified, "fault",
                     fault ? json_fault(fault) : json_null(), "sites",
                     sites ? sites : json_array());
}

/* Asks the same three questions as the shim, in the same order. */
static json_t *judge(const struct config *config, const struct cache_key *key, const char *source)
{
    json_t *digest = json_digest(&key->digest);
    json_t *sites = NULL;
    struct cache_entry entry;
    struct manifest manifest;
    struct error error;

    if (config_admits_unmodified(config, &key->digest))
        return json_verdict(digest, source, true, NULL, NULL);
    if (!cache_lookup(config, key, &entry, &error))
        return json_verdict(digest, source, false, &error, NULL);
    if (entry_manifest(&entry, &manifest, &error)) {
        sites = weak_sites_json(&manifest, &key->digest, admission_source(config, &entry), source,
                                config);
        manifest_free(&manifest);
    }

    bool admitted = admission_judge(config, &entry, source, &error) != ADMISSION_REFUSE;

    cache_entry_free(&entry);
    return json_verdict(digest, source ? source : entry.record.source, false,
                        admitted ? NULL : &error, sites);
}

static void print_verdict(json_t *module)
{
    json_t *fault = json_object_get(module, "fault");
    json_t *sites = json_object_get(module, "sites");
    const char *source = text_at(module, "source");

    say("Module %s%s%s", text_at(module, "digest"), source[0] ? " of " : "", source);
    if (flag_at(module, "unmodified"))
        say("  is admitted unmodified by a rule, so nothing in it is checked.");
    else if (!flag_at(module, "refused"))
        say("  is admitted.");
    else
        say("  is refused: %s [%s]", text_at(fault, "message"), text_at(fault, "reason"));
    weak_sites_print(sites);
    if (strcmp(text_at(fault, "reason"), reason_code(REASON_INEXACT_RETURN)) == 0)
        say("  Next: set %s = false, if a check against all of the function's call sites will do",
            setting_names[SETTING_REQUIRE_EXACT_RETURNS]);
    else if (strcmp(text_at(fault, "reason"), reason_code(REASON_GAP)) == 0)
        say("  Next: if these sites may run unchecked, put their rules in the config file, or set "
            "%s = record",
            setting_names[SETTING_ON_GAP]);
    else if (text_at(fault, "remedy")[0])
        say("  Next: %s", text_at(fault, "remedy"));
}

static void print_explanation(json_t *result)
{
    json_t *modules = json_object_get(result, "modules");
    size_t count = json_array_size(modules);

    for (size_t i = 0; i < count; i++) {
        if (count == 1 || flag_at(json_array_get(modules, i), "refused"))
            print_verdict(json_array_get(modules, i));
    }
    if (count > 1)
        say("Strict mode refuses %lld of %zu modules", count_at(result, "refused_count"), count);
}

static int conclude(const struct invocation *call, json_t *modules)
{
    size_t refused_count = 0;

    for (size_t i = 0; i < json_array_size(modules); i++)
        refused_count += flag_at(json_array_get(modules, i), "refused");
    output_result(
        call, json_pack("{so so}", "refused_count", json_count(refused_count), "modules", modules),
        print_explanation);
    return refused_count ? STATUS_VERDICT : STATUS_OK;
}

static enum handled explain_module(void *context, const struct module *module, struct error *error)
{
    struct explanation *explanation = context;

    (void)error;
    json_array_append_new(explanation->modules,
                          judge(explanation->config, &module->key, module->source));
    return HANDLED_OK;
}

static int explain_file(const struct invocation *call, struct module_set *set)
{
    struct explanation explanation = {&call->config, json_array()};

    set->thread_count = 1;
    modules_find(set, call);
    modules_drop_ptx(set, module_is_loadable_ptx);
    modules_process(set, "looking up modules", explain_module, &explanation);

    int verdict = conclude(call, explanation.modules);
    int status = modules_status(set);

    return status ? status : verdict;
}

static bool find_rule(const struct config *config, const char *prefix, struct cache_key *key)
{
    char digest[DIGEST_TEXT_BYTES];

    for (size_t i = 0; i < config->rule_count; i++) {
        key->digest = config->rules[i].digest;
        digest_to_text(&key->digest, digest);
        if (config->rules[i].kind == RULE_ADMIT_UNMODIFIED &&
            strncasecmp(digest, prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

/* An unusable cache is no failure of this command: it is the explanation. */
static int explain_digest(const struct invocation *call, const char *prefix)
{
    const struct config *config = &call->config;
    struct cache_key key = {.profile = config->profile, .bounds = config->bounds};
    struct error error;
    bool known = entries_identify(config, prefix, &key, &error);

    if (!known && error.reason == REASON_USAGE)
        return fail(&error);

    json_t *verdict = known || find_rule(config, prefix, &key)
                          ? judge(config, &key, NULL)
                          : json_verdict(json_text(prefix), NULL, false, &error, NULL);

    return conclude(call, json_pack("[o]", verdict));
}

static int run(const struct invocation *call)
{
    return names_digest(call->operands[0]) ? explain_digest(call, call->operands[0])
                                           : modules_run(call, false, explain_file);
}

const struct command explain_command = {
    .name = "explain",
    .summary = "say whether a module is refused, why, and what to do",
    .operands = "DIGEST|FILE",
    .description =
        "Looks a module up as strict mode would, under the present config, and exits with 1\n"
        "if it is refused. For a FILE it does so for each module in it.\n",
    .examples = "  $ warpguard explain 3f2a9c1b\n"
                "  $ warpguard explain --config strict.conf ./app\n",
    .options = ALLOW(ARCH) | ALLOW(PROFILE) | ALLOW(BOUNDS) | ALLOW(ON_GAP) | ALLOW(NO_LIBRARIES) |
               ALLOW(JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
