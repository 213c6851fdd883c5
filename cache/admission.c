#include "cache/admission.h"

#include <stdio.h>
#include <string.h>

#include "abi/roster.h"
#include "cache/pack.h"
#include "cache/sources.h"

#define REASON_KEY "\"reason\":\""

enum {
    SENTENCE_BYTES = 256,
};

static bool has_reason_rule(const struct config *config)
{
    for (size_t i = 0; i < config->rule_count; i++)
        if (config->rules[i].kind == RULE_ACCEPT_GAP_REASON)
            return true;
    return false;
}

/*
 * Only the manifest has reasons, and the shim has no JSON parser. In the compact form that every
 * release stores, a site's reason comes just before its place, and a quote in a string is escaped.
 * Any other form gives no reason, which no rule accepts. The `gaps` part is in the manifest's
 * order, so `rest` moves on with each.
 */
static const char *take_reason(struct bytes *rest, const struct gap *gap)
{
    char place[64];
    char sentence[SENTENCE_BYTES];
    int length = snprintf(place, sizeof(place), "\",\"section\":%u,\"offset\":%u,", gap->section,
                          gap->offset);

    while (rest->size) {
        const uint8_t *end = rest->data + rest->size;
        const uint8_t *key = memmem(rest->data, rest->size, REASON_KEY, strlen(REASON_KEY));
        const uint8_t *start = key ? key + strlen(REASON_KEY) : end;
        const uint8_t *quote = memchr(start, '"', (size_t)(end - start));

        *rest = (struct bytes){start, (size_t)(end - start)};
        if (quote && end - quote >= length && memcmp(quote, place, (size_t)length) == 0) {
            (void)snprintf(sentence, sizeof(sentence), "%.*s", (int)(quote - start), start);
            return gap_reason_name(sentence);
        }
    }
    return NULL;
}

const char *admission_source(const struct config *config, const struct cache_entry *entry)
{
    struct bytes sources = buffer_bytes(&entry->sources);
    struct source source;

    while (sources_next(&sources, &source))
        if (config_gap_rule(config, &(struct gap){.added_from = source.path}))
            return source.path;
    return entry->record.source;
}

/* Where the reasons for an entry's gaps are. All is empty unless a rule needs them. */
struct reasons {
    struct buffer manifest; /* for the first gaps, which are sites */
    struct roster roster;   /* for the others */
    size_t site_count;
};

static bool open_reasons(const struct cache_entry *entry, struct reasons *reasons,
                         struct error *error)
{
    if (entry->record.key.bounds &&
        !roster_decode(buffer_bytes(&entry->parts[PART_ROSTER]), &reasons->roster, error))
        return false;
    reasons->site_count = entry->record.gap_count - roster_unchecked_count(&reasons->roster);
    return reasons->site_count == 0 ||
           entry_unpack(entry, PART_MANIFEST, (struct bytes){0}, &reasons->manifest, error);
}

static size_t count_open_gaps(const struct config *config, const struct cache_entry *entry,
                              const struct reasons *reasons, const char *found_in)
{
    struct bytes manifest = buffer_bytes(&reasons->manifest);
    const struct buffer *gaps = &entry->parts[PART_GAPS];
    const char *added_from = gaps->size ? admission_source(config, entry) : NULL;
    size_t count = 0;

    for (size_t at = 0; at + CACHE_GAP_BYTES <= gaps->size; at += CACHE_GAP_BYTES) {
        struct gap gap = {
            .module = &entry->record.key.digest,
            .section = load_u32(gaps->data + at),
            .offset = load_u32(gaps->data + at + 4),
            .added_from = added_from,
            .found_in = found_in,
        };
        size_t index = at / CACHE_GAP_BYTES;

        gap.reason = index < reasons->site_count
                         ? take_reason(&manifest, &gap)
                         : gap_reason_name(
                               roster_gap_sentence(&reasons->roster, index - reasons->site_count));
        count += !config_gap_rule(config, &gap);
    }
    return count;
}

enum admission admission_judge(const struct config *config, const struct cache_entry *entry,
                               const char *found_in, struct error *objection)
{
    struct reasons reasons = {0};
    bool is_read = !entry->record.gap_count || !has_reason_rule(config) ||
                   open_reasons(entry, &reasons, objection);
    size_t open_count = is_read ? count_open_gaps(config, entry, &reasons, found_in) : 0;

    buffer_free(&reasons.manifest);
    roster_free(&reasons.roster);
    if (!is_read)
        return ADMISSION_REFUSE;
    if (open_count) {
        error_format(objection, REASON_GAP, "it has %zu unprotected site%s that no rule accepts",
                     open_count, open_count == 1 ? "" : "s");
        if (config->on_gap != ON_GAP_RECORD)
            return ADMISSION_REFUSE;
    }
    if (config->require_exact_returns && entry->record.inexact_count) {
        error_format(objection, REASON_INEXACT_RETURN,
                     "the config demands exact returns, and %u of its returns are not",
                     entry->record.inexact_count);
        return ADMISSION_REFUSE;
    }
    return open_count ? ADMISSION_RECORD : ADMISSION_ALLOW;
}
