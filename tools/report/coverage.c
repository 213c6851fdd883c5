#include "tools/report/coverage.h"

#include <stdlib.h>
#include <string.h>

static bool is_forward(const struct manifest_site *site)
{
    return site->site_class == SITE_INDIRECT_CALL || site->site_class == SITE_INDIRECT_BRANCH;
}

static void count_gap(struct coverage *coverage, const struct manifest_site *site)
{
    json_t *reason = json_text(site->reason ? site->reason : outcome_names[site->outcome]);

    if (!coverage->gap_reasons)
        coverage->gap_reasons = json_object();
    count_add(coverage->gap_reasons, json_string_value(reason), 1);
    json_decref(reason);
}

bool coverage_add(struct coverage *coverage, const struct manifest *manifest, struct error *error)
{
    coverage->module_count++;
    manifest_count(manifest, &coverage->totals);
    for (size_t i = 0; i < manifest->site_count; i++) {
        const struct manifest_site *site = &manifest->sites[i];

        if (outcome_is_gap(site->outcome))
            count_gap(coverage, site);
        if (site->outcome != OUTCOME_PROTECTED || !is_forward(site))
            continue;

        size_t *size = ARRAY_PUSH(coverage->forward_set_sizes, coverage->forward_set_count, error);

        if (!size)
            return false;
        *size = site->target_count;
    }
    return true;
}

static json_t *json_totals(const struct manifest_totals *totals)
{
    json_t *classes = json_object();

    for (size_t site_class = 0; site_class < SITE_CLASS_COUNT; site_class++) {
        for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            json_object_set_new(object_at(classes, site_class_names[site_class]),
                                outcome_names[outcome],
                                json_count(totals->sites[site_class][outcome]));
    }
    return classes;
}

static int compare_sizes(const void *left, const void *right)
{
    size_t first = *(const size_t *)left;
    size_t second = *(const size_t *)right;

    return (first > second) - (first < second);
}

static json_t *json_forward_sets(size_t *sizes, size_t count)
{
    if (count == 0)
        return json_pack("{si sn sn}", "count", 0, "median", "largest");
    qsort(sizes, count, sizeof(*sizes), compare_sizes);

    size_t middle_sum = sizes[(count - 1) / 2] + sizes[count / 2];

    return json_pack("{so sf so}", "count", json_count(count), "median", (double)middle_sum / 2,
                     "largest", json_count(sizes[count - 1]));
}

json_t *coverage_finish(struct coverage *coverage)
{
    const struct manifest_totals *totals = &coverage->totals;
    json_t *result =
        json_pack("{so so so so s{so so} so}", "module_count", json_count(coverage->module_count),
                  "totals", json_totals(totals), "gap_count", json_count(totals->gaps),
                  "gap_reasons", json_ranked(coverage->gap_reasons), "return_precision", "exact",
                  json_count(totals->precision[PRECISION_EXACT]), "set",
                  json_count(totals->precision[PRECISION_SET]), "forward_sets",
                  json_forward_sets(coverage->forward_set_sizes, coverage->forward_set_count));

    free(coverage->forward_set_sizes);
    json_decref(coverage->gap_reasons);
    *coverage = (struct coverage){0};
    return result;
}

static void print_totals(json_t *totals)
{
    printf("%-15s", "");
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        printf("  %s", outcome_names[outcome]);
    for (size_t site_class = 0; site_class < SITE_CLASS_COUNT; site_class++) {
        json_t *row = json_object_get(totals, site_class_names[site_class]);

        printf("\n%-15s", site_class_names[site_class]);
        for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            printf("  %*lld", (int)strlen(outcome_names[outcome]),
                   count_at(row, outcome_names[outcome]));
    }
    printf("\n\n");
}

void coverage_print(json_t *coverage)
{
    json_t *precision = json_object_get(coverage, "return_precision");
    json_t *sets = json_object_get(coverage, "forward_sets");

    print_totals(json_object_get(coverage, "totals"));
    say("Protected returns: %lld exact, %lld set", count_at(precision, "exact"),
        count_at(precision, "set"));
    if (count_at(sets, "count"))
        say("Targets of a forward site: median %g, largest %lld",
            json_real_value(json_object_get(sets, "median")), count_at(sets, "largest"));
    say("Gaps: %lld", count_at(coverage, "gap_count"));
    say_counts(json_object_get(coverage, "gap_reasons"));
}

static json_t *json_site(const struct manifest_site *site)
{
    return json_pack("{ss ss so so so so so so}", "class", site_class_names[site->site_class],
                     "outcome", outcome_names[site->outcome], "function",
                     json_demangled(site->function), "symbol", json_text(site->function), "section",
                     json_count(site->section), "offset", json_count(site->offset), "source",
                     json_text(site->source), "reason", json_text(site->reason));
}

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

json_t *weak_sites_json(const struct manifest *manifest, const struct digest *module,
                        const char *added_from, const char *found_in, const struct config *config)
{
    json_t *sites = json_array();

    for (size_t i = 0; i < manifest->site_count; i++) {
        const struct manifest_site *site = &manifest->sites[i];
        bool is_gap = outcome_is_gap(site->outcome);

        if (!is_gap && !(config->require_exact_returns && site->precision == PRECISION_SET))
            continue;

        const struct gap gap = {module,       site->section,
                                site->offset, gap_reason_name(site->reason),
                                added_from,   found_in};
        const struct config_rule *rule = is_gap ? config_gap_rule(config, &gap) : NULL;
        json_t *item = json_site(site);

        json_object_set_new(item, "reason_name", json_text(gap.reason));
        json_object_set_new(item, "accepted", json_boolean(rule));
        json_object_set_new(item, "recorded",
                            json_boolean(is_gap && !rule && config->on_gap == ON_GAP_RECORD));
        json_object_set_new(item, "rule", is_gap ? json_gap_rule(rule, &gap) : json_null());
        json_array_append_new(sites, item);
    }
    return sites;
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

        say("  %s %s at 0x%llx in %s%s%s", rule[0] ? text_at(site, "outcome") : "inexact",
            text_at(site, "class"), count_at(site, "offset"), text_at(site, "function"),
            source[0] ? ", " : "", source);
        if (name[0])
            say("    because: %s [%s]", text_at(site, "reason"), name);
        else if (text_at(site, "reason")[0])
            say("    because: %s", text_at(site, "reason"));
        if (rule[0])
            say("    %s: %s", flag_at(site, "accepted") ? "accepted by" : "to accept it", rule);
    }
}
