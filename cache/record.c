#include "cache/record.h"

#include <stdio.h>
#include <string.h>

#include "cache/sources.h"

#define RECORD_MAGIC "WGENTRY\0"

enum {
    RECORD_FORMAT_VERSION = 2,
    FLAG_REVIEWED = 1,
    FLAG_PACKED = 2,
    FLAG_FIRST_SOURCE_ONLY = 4,
    ALL_FLAGS = FLAG_REVIEWED | FLAG_PACKED | FLAG_FIRST_SOURCE_ONLY,
    PART_FIELD_BYTES = 8 + DIGEST_BYTES,
};

/* The layout, as docs/formats.md gives it. The sources fill the rest. */
enum {
    AT_VERSION = 8,
    AT_PROFILE = 12,
    AT_DIGEST = 16,
    AT_PTX_SM = 48,
    AT_SM = 52,
    AT_PATCHER_VERSION = 56,
    AT_PROTECTED_COUNT = 60,
    AT_INEXACT_COUNT = 64,
    AT_FLAGS = 68,
    AT_ADDED_TIME = 72,
    AT_PARTS = 80,
    AT_BOUNDS = AT_PARTS + PART_COUNT * PART_FIELD_BYTES,
    AT_ACCESS_COUNT = AT_BOUNDS + 4, /* only with bounds checks */
    LONGEST_HEAD_BYTES = AT_ACCESS_COUNT + 4,
    AT_FORMAT_1_PATH = AT_BOUNDS,
};

const char *const cache_part_names[PART_COUNT] = {"gaps", "roster", "manifest", "payload",
                                                  "original"};

static size_t head_bytes(uint32_t bounds)
{
    return bounds ? LONGEST_HEAD_BYTES : AT_ACCESS_COUNT;
}

bool record_encode(const struct cache_record *record, struct bytes sources, struct buffer *encoded,
                   struct error *error)
{
    uint8_t data[LONGEST_HEAD_BYTES];

    memcpy(data, RECORD_MAGIC, AT_VERSION);
    store_u32(data + AT_VERSION, RECORD_FORMAT_VERSION);
    store_u32(data + AT_PROFILE, record->key.profile);
    memcpy(data + AT_DIGEST, record->key.digest.bytes, DIGEST_BYTES);
    store_u32(data + AT_PTX_SM, record->key.ptx_sm);
    store_u32(data + AT_SM, record->sm);
    store_u32(data + AT_PATCHER_VERSION, record->patcher_version);
    store_u32(data + AT_PROTECTED_COUNT, record->protected_count);
    store_u32(data + AT_INEXACT_COUNT, record->inexact_count);
    store_u32(data + AT_FLAGS, (record->reviewed ? FLAG_REVIEWED : 0) |
                                   (record->packed ? FLAG_PACKED : 0) |
                                   (record->first_source_only ? FLAG_FIRST_SOURCE_ONLY : 0));
    store_u64(data + AT_ADDED_TIME, record->added_time);
    for (size_t part = 0; part < PART_COUNT; part++) {
        uint8_t *field = data + AT_PARTS + part * PART_FIELD_BYTES;

        store_u64(field, record->part_sizes[part]);
        memcpy(field + 8, record->part_digests[part].bytes, DIGEST_BYTES);
    }
    store_u32(data + AT_BOUNDS, record->key.bounds);
    store_u32(data + AT_ACCESS_COUNT, record->access_count);
    return buffer_append(encoded, data, head_bytes(record->key.bounds), error) &&
           buffer_append(encoded, sources.data, sources.size, error);
}

static bool malformed(struct error *error)
{
    return error_set(error, REASON_CACHE_CORRUPT, "the entry's record is malformed");
}

static bool decode_parts(const uint8_t *data, struct cache_record *record, struct error *error)
{
    for (size_t part = 0; part < PART_COUNT; part++) {
        const uint8_t *field = data + AT_PARTS + part * PART_FIELD_BYTES;

        record->part_sizes[part] = load_u64(field);
        memcpy(record->part_digests[part].bytes, field + 8, DIGEST_BYTES);
        if (record->part_sizes[part] > ENTRY_LIMIT_BYTES)
            return malformed(error);
    }
    if (record_total_bytes(record) > ENTRY_LIMIT_BYTES ||
        record->part_sizes[PART_GAPS] % CACHE_GAP_BYTES)
        return malformed(error);
    record->gap_count = (uint32_t)(record->part_sizes[PART_GAPS] / CACHE_GAP_BYTES);
    return true;
}

static bool decode_format_1_tail(struct bytes encoded, struct cache_record *record,
                                 struct buffer *sources, struct error *error)
{
    size_t path_size = encoded.size - AT_FORMAT_1_PATH;
    bool changed;

    if (path_size >= sizeof(record->source) || load_u32(encoded.data + AT_FLAGS) > FLAG_REVIEWED)
        return malformed(error);
    memcpy(record->source, encoded.data + AT_FORMAT_1_PATH, path_size);
    record->first_source_only = true;
    return sources_add(sources, &(struct source){record->source, "", ""}, &changed, error);
}

static bool decode_tail(struct bytes encoded, struct cache_record *record, struct buffer *sources,
                        struct error *error)
{
    struct bytes list;
    struct source first;

    if (encoded.size < AT_ACCESS_COUNT)
        return malformed(error);

    uint32_t bounds = load_u32(encoded.data + AT_BOUNDS);

    if (bounds >= BOUNDS_MODE_COUNT ||
        !bytes_slice(encoded, head_bytes(bounds), encoded.size - head_bytes(bounds), &list) ||
        !sources_are_whole(list))
        return malformed(error);
    record->key.bounds = (enum bounds_mode)bounds;
    record->access_count = bounds ? load_u32(encoded.data + AT_ACCESS_COUNT) : 0;
    if (!buffer_append(sources, list.data, list.size, error))
        return false;
    if (sources_next(&list, &first))
        snprintf(record->source, sizeof(record->source), "%s", first.path);
    return true;
}

bool record_decode(struct bytes encoded, struct cache_record *record, struct buffer *sources,
                   struct error *error)
{
    const uint8_t *data = encoded.data;

    if (encoded.size < AT_PROFILE || memcmp(data, RECORD_MAGIC, AT_VERSION) != 0)
        return malformed(error);

    uint32_t version = load_u32(data + AT_VERSION);

    if (version > RECORD_FORMAT_VERSION)
        return error_set(error, REASON_NEWER_FORMAT,
                         "the entry has format %u, and this release reads up to %d", version,
                         RECORD_FORMAT_VERSION);
    if (version == 0 || encoded.size < AT_BOUNDS || load_u32(data + AT_PROFILE) >= PROFILE_COUNT ||
        load_u32(data + AT_FLAGS) > ALL_FLAGS)
        return malformed(error);
    *record = (struct cache_record){
        .key.profile = (enum profile)load_u32(data + AT_PROFILE),
        .key.ptx_sm = load_u32(data + AT_PTX_SM),
        .sm = load_u32(data + AT_SM),
        .patcher_version = load_u32(data + AT_PATCHER_VERSION),
        .protected_count = load_u32(data + AT_PROTECTED_COUNT),
        .inexact_count = load_u32(data + AT_INEXACT_COUNT),
        .reviewed = load_u32(data + AT_FLAGS) & FLAG_REVIEWED,
        .packed = load_u32(data + AT_FLAGS) & FLAG_PACKED,
        .first_source_only = load_u32(data + AT_FLAGS) & FLAG_FIRST_SOURCE_ONLY,
        .added_time = load_u64(data + AT_ADDED_TIME),
    };
    memcpy(record->key.digest.bytes, data + AT_DIGEST, DIGEST_BYTES);
    sources->size = 0;
    return decode_parts(data, record, error) &&
           (version == 1 ? decode_format_1_tail : decode_tail)(encoded, record, sources, error);
}

bool cache_key_equal(const struct cache_key *left, const struct cache_key *right)
{
    return digest_equal(&left->digest, &right->digest) && left->profile == right->profile &&
           left->ptx_sm == right->ptx_sm && left->bounds == right->bounds;
}

uint64_t record_total_bytes(const struct cache_record *record)
{
    uint64_t total = 0;

    for (size_t part = 0; part < PART_COUNT; part++)
        total += record->part_sizes[part];
    return total;
}

bool record_has_checks(const struct cache_record *record)
{
    return record->protected_count || (record->access_count && record->part_sizes[PART_PAYLOAD]);
}

bool record_check_version(const struct cache_record *record, const struct config *config,
                          struct error *error)
{
    if (record->patcher_version >= config->min_patcher_version)
        return true;
    return error_set(error, REASON_ENTRY_STALE,
                     "the entry is from patcher version %u, and versions before %u are revoked",
                     record->patcher_version, config->min_patcher_version);
}

bool entry_describe_parts(struct cache_entry *entry, struct error *error)
{
    struct cache_record *record = &entry->record;

    for (size_t part = 0; part < PART_COUNT; part++) {
        record->part_sizes[part] = entry->parts[part].size;
        if (!digest_compute(buffer_bytes(&entry->parts[part]), &record->part_digests[part], error))
            return false;
    }
    record->gap_count = (uint32_t)(record->part_sizes[PART_GAPS] / CACHE_GAP_BYTES);
    if (record_total_bytes(record) > ENTRY_LIMIT_BYTES)
        return error_set(error, REASON_LIMIT, "the entry would have more than %d bytes",
                         ENTRY_LIMIT_BYTES);
    return true;
}

bool entry_check_parts(const struct cache_entry *entry, size_t count, struct error *error)
{
    for (size_t part = 0; part < count; part++) {
        struct digest found;

        if (!digest_compute(buffer_bytes(&entry->parts[part]), &found, error))
            return false;
        if (!digest_equal(&found, &entry->record.part_digests[part]))
            return error_set(error, REASON_PART_TAMPERED, "the entry's %s was changed",
                             cache_part_names[part]);
    }
    return true;
}

void cache_entry_free(struct cache_entry *entry)
{
    buffer_free(&entry->sources);
    for (size_t part = 0; part < PART_COUNT; part++)
        buffer_free(&entry->parts[part]);
}
