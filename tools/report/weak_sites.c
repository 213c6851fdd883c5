#include "tools/report/weak_sites.h"

#include "manifests/accesses.h"

enum {
    LISTED_ACCESSES = 16, /* more than these, in one function and for one reason, are one item */
};

struct survey {
    const struct manifest *manifest;
    const struct config *config;
    struct gap module; /* what all its gaps share */
    json_t *sites;
};

/* The rule is the one that accepts the gap, or else the narrowest that would. */
static json_t *json_gap_rule(const struct config_rule *rule, const struct gap *gap)
{
    char digest[DIGEST_TEXT_BYTES];

    if (rule) {
        json_t *value = json_text(rule->value);
        json_t *text = json_sprintf("%s = %s", rule_names[rule->kind], json_string_value(value));

        json_decref(value);
        return text;
    }
    digest_to_text(gap->module, digest);
    return json_sprintf("%s = %s:%u:0x%x", rule_names[RULE_ACCEPT_GAP], digest, gap->section,
                        gap->offset);
}

static struct gap gap_at(const struct survey *survey, uint32_t section, uint32_t offset,
                         const char *sentence)
{
    struct gap gap = survey->module;

    gap.section = section;
    gap.offset = offset;
    gap.reason = gap_reason_name(sentence);
    return gap;
}

/* Takes over `item`, and adds what every kind has. An inexact return is no gap. */
static void add_item(const struct survey *survey, json_t *item, const char *symbol,
                     const struct gap *gap, bool is_gap)
{
    const struct config_rule *rule = is_gap ? config_gap_rule(survey->config, gap) : NULL;

    json_object_update_new(
        item, json_pack("{so so so so si so sb sb so}", "function", json_demangled(symbol),
                        "symbol", json_text(symbol), "section", json_count(gap->section), "offset",
                        json_count(gap->offset), "count", 1, "reason_name", json_text(gap->reason),
                        "accepted", rule != NULL, "recorded",
                        is_gap && !rule && survey->config->on_gap == ON_GAP_RECORD, "rule",
                        is_gap ? json_gap_rule(rule, gap) : json_null()));
    json_array_append_new(survey->sites, item);
}

static void add_site(const struct survey *survey, const struct manifest_site *site)
{
    const struct gap gap = gap_at(survey, site->section, site->offset, site->reason);
    bool is_gap = outcome_is_gap(site->outcome);

    if (is_gap || (survey->config->require_exact_returns && site->precision == PRECISION_SET))
        add_item(survey,
                 json_pack("{ss ss so so}", "class", site_class_names[site->site_class], "outcome",
                           outcome_names[site->outcome], "source", json_text(site->source),
                           "reason", json_text(site->reason)),
                 site->function, &gap, is_gap);
}

static json_t *json_access(const struct manifest *manifest, const struct manifest_access *access)
{
    json_t *file = access->line ? json_text(manifest->files[access->file]) : NULL;
    json_t *item = json_pack(
        "{ss ss ss so so}", "class", access->stores ? "store" : "load", "space",
        access_space_names[access->space], "outcome", access_outcome_names[access->outcome],
        "source", file ? json_sprintf("%s:%u", json_string_value(file), access->line) : json_null(),
        "reason", json_text(manifest->access_gaps[access->gap]));

    json_decref(file);
    return item;
}

static void add_accesses(const struct survey *survey, const struct manifest_function *function)
{
    uint64_t counts[MANIFEST_MAX_ACCESS_GAPS] = {0};
    json_t *groups[MANIFEST_MAX_ACCESS_GAPS] = {0};

    manifest_count_gaps(function, counts);
    for (size_t i = 0; i < function->access_count; i++) {
        if (!manifest_access_is_gap(function, i))
            continue;

        const struct manifest_access *access = &function->accesses[i];
        const struct gap gap = gap_at(survey, function->section, access->offset,
                                      survey->manifest->access_gaps[access->gap]);
        const struct config_rule *rule = config_gap_rule(survey->config, &gap);
        bool is_grouped = counts[access->gap] > LISTED_ACCESSES && gap.reason &&
                          !(rule && rule->kind == RULE_ACCEPT_GAP);

        if (is_grouped && groups[access->gap]) {
            count_add(groups[access->gap], "count", 1);
            continue;
        }

        json_t *item = json_access(survey->manifest, access);

        add_item(survey, item, function->name, &gap, true);
        if (is_grouped)
            groups[access->gap] = item;
        if (is_grouped && !rule)
            json_object_set_new(
                item, "rule",
                json_sprintf("%s = %s", rule_names[RULE_ACCEPT_GAP_REASON], gap.reason));
    }
}

json_t *weak_sites_json(const struct manifest *manifest, const struct digest *module,
                        const char *added_from, const char *found_in, const struct config *config)
{
    const struct survey survey = {
        manifest,
        config,
        {.module = module, .added_from = added_from, .found_in = found_in},
        json_array()};

    for (size_t i = 0; i < manifest->site_count; i++)
        add_site(&survey, &manifest->sites[i]);
    for (size_t i = 0; i < manifest->function_count; i++)
        add_accesses(&survey, &manifest->functions[i]);
    return survey.sites;
}

bool weak_sites_accepted(json_t *sites)
{
    for (size_t i = 0; i < json_array_size(sites); i++) {
        json_t *site = json_array_get(sites, i);

        if (!flag_at(site, "accepted") && !flag_at(site, "recorded"))
            return false;
    }
    return true;
}

void weak_sites_print(json_t *sites)
{
    for (size_t i = 0; i < json_array_size(sites); i++) {
        json_t *site = json_array_get(sites, i);
        const char *source = text_at(site, "source");
        const char *rule = text_at(site, "rule");
        const char *name = text_at(site, "reason_name");
        const char *space = text_at(site, "space");

        say("  %s %s%s%s at 0x%llx in %s%s%s", rule[0] ? text_at(site, "outcome") : "inexact",
            space, space[0] ? " " : "", text_at(site, "class"), count_at(site, "offset"),
            text_at(site, "function"), source[0] ? ", " : "", source);
        if (count_at(site, "count") > 1)
            say("    and %lld more there, which `warpguard manifest --accesses DIGEST` lists",
                count_at(site, "count") - 1);
        if (name[0])
            say("    because: %s [%s]", text_at(site, "reason"), name);
        else if (text_at(site, "reason")[0])
            say("    because: %s", text_at(site, "reason"));
        if (rule[0])
            say("    %s: %s", flag_at(site, "accepted") ? "accepted by" : "to accept it", rule);
    }
}
