#include "config/rules.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "common/file.h"

const char *const rule_names[RULE_KIND_COUNT] = {
    [RULE_ADMIT_UNMODIFIED] = "admit_unmodified", [RULE_ACCEPT_GAP] = "accept_gap",
    [RULE_ACCEPT_GAP_IN] = "accept_gap_in",       [RULE_ACCEPT_GAP_REASON] = "accept_gap_reason",
    [RULE_TRUST_SIGNER] = "trust_signer",
};

static bool parse_site(const char *text, struct config_rule *rule)
{
    char fields[DIGEST_TEXT_BYTES + 32];

    if ((size_t)snprintf(fields, sizeof(fields), "%s", text) >= sizeof(fields))
        return false;

    char *offset = fields;
    const char *digest = strsep(&offset, ":");
    const char *section = strsep(&offset, ":");

    return offset && digest_from_text(digest, &rule->digest) &&
           config_parse_number(section, &rule->section) &&
           config_parse_number(offset, &rule->offset);
}

static char *not_a(enum rule_kind kind, const char *text, const char *form, struct error *error)
{
    error_format(error, REASON_BAD_CONFIG, "%s must be %s, not `%s`", rule_names[kind], form, text);
    return NULL;
}

static char *parse_reason(const char *text, struct error *error)
{
    char choices[256] = "one of";
    unsigned reason;

    if (name_lookup(gap_reason_names, GAP_REASON_COUNT, text, &reason))
        return text_format(error, "%s", gap_reason_names[reason]);
    for (reason = 0; reason < GAP_REASON_COUNT; reason++) {
        size_t length = strlen(choices);

        (void)snprintf(choices + length, sizeof(choices) - length, "%s %s", reason ? "," : "",
                       gap_reason_names[reason]);
    }
    return not_a(RULE_ACCEPT_GAP_REASON, text, choices, error);
}

static char *parse_value(const char *text, struct config_rule *rule, struct error *error)
{
    char digest[DIGEST_TEXT_BYTES];

    switch (rule->kind) {
    case RULE_ACCEPT_GAP_REASON:
        return parse_reason(text, error);
    case RULE_ACCEPT_GAP_IN:
        /* A relative path would match nothing, without a word. */
        if (!text[0] || (strchr(text, '/') && text[0] != '/' && text[0] != '*'))
            return not_a(rule->kind, text, "a pattern for a file's name or its full path", error);
        return text_format(error, "%s", text);
    case RULE_ACCEPT_GAP:
        if (!parse_site(text, rule))
            return not_a(rule->kind, text, "DIGEST:SECTION:OFFSET", error);
        digest_to_text(&rule->digest, digest);
        return text_format(error, "%s:%u:0x%x", digest, rule->section, rule->offset);
    default:
        if (!digest_from_text(text, &rule->digest))
            return not_a(rule->kind, text, "a SHA-256 digest of 64 hex digits", error);
        digest_to_text(&rule->digest, digest);
        return text_format(error, "%s", digest);
    }
}

bool rule_parse(enum rule_kind kind, const char *text, struct config_rule *rule,
                struct error *error)
{
    rule->kind = kind;
    rule->value = parse_value(text, rule, error);
    return rule->value;
}

static bool has_rule(const struct config *config, enum rule_kind kind, const struct digest *digest)
{
    for (size_t i = 0; i < config->rule_count; i++)
        if (config->rules[i].kind == kind && digest_equal(&config->rules[i].digest, digest))
            return true;
    return false;
}

bool config_admits_unmodified(const struct config *config, const struct digest *module)
{
    return has_rule(config, RULE_ADMIT_UNMODIFIED, module);
}

bool config_trusts_signer(const struct config *config, const struct digest *fingerprint)
{
    return has_rule(config, RULE_TRUST_SIGNER, fingerprint);
}

/* A source that is no path, such as "(seen at run time)", names no file. */
static bool names_file(const char *pattern, const char *path)
{
    return path && path[0] == '/' &&
           fnmatch(pattern, strchr(pattern, '/') ? path : basename(path), 0) == 0;
}

static bool accepts(const struct config_rule *rule, const struct gap *gap)
{
    switch (rule->kind) {
    case RULE_ACCEPT_GAP:
        return gap->module && digest_equal(&rule->digest, gap->module) &&
               rule->section == gap->section && rule->offset == gap->offset;
    case RULE_ACCEPT_GAP_IN:
        return names_file(rule->value, gap->added_from) || names_file(rule->value, gap->found_in);
    case RULE_ACCEPT_GAP_REASON:
        return gap->reason && strcmp(rule->value, gap->reason) == 0;
    default:
        return false;
    }
}

const struct config_rule *config_gap_rule(const struct config *config, const struct gap *gap)
{
    for (size_t i = 0; i < config->rule_count; i++)
        if (accepts(&config->rules[i], gap))
            return &config->rules[i];
    return NULL;
}
