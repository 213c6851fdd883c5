#include "cache/bundle.h"

#include <string.h>

#include "cache/record.h"

/* The index is a header and then records, each after its size. The signature and parts follow it.
 */
enum {
    BUNDLE_FORMAT_VERSION = 2,
    AT_VERSION = 8,
    AT_INDEX_SIZE = 12,
    AT_PUBLIC_KEY = 16,
    HEADER_BYTES = AT_PUBLIC_KEY + SIGNER_KEY_BYTES,
    SIZE_FIELD_BYTES = 4,
    INDEX_LIMIT_BYTES = 256 << 20,
};

/* Steps over the record at `at`. False if there is no whole one. */
static bool take_record(const struct buffer *index, size_t *at, struct bytes *record)
{
    struct bytes size;

    if (!bytes_slice(buffer_bytes(index), *at, SIZE_FIELD_BYTES, &size) ||
        !bytes_slice(buffer_bytes(index), *at + SIZE_FIELD_BYTES, load_u32(size.data), record))
        return false;
    *at += SIZE_FIELD_BYTES + record->size;
    return true;
}

void bundle_writer_init(struct bundle_writer *writer)
{
    *writer = (struct bundle_writer){.next_record = HEADER_BYTES, .draft.descriptor = -1};
}

static bool reserve_header(struct bundle_writer *writer, struct error *error)
{
    return writer->index.size || buffer_append(&writer->index, NULL, HEADER_BYTES, error);
}

bool bundle_list(struct bundle_writer *writer, const struct cache_record *record,
                 struct bytes sources, struct error *error)
{
    struct buffer *index = &writer->index;

    if (!reserve_header(writer, error) || !buffer_append(index, NULL, SIZE_FIELD_BYTES, error))
        return false;

    size_t start = index->size;

    if (!record_encode(record, sources, index, error))
        return false;
    store_u32(index->data + start - SIZE_FIELD_BYTES, (uint32_t)(index->size - start));
    return index->size <= INDEX_LIMIT_BYTES ||
           error_set(error, REASON_LIMIT, "too many entries for one bundle; use --source");
}

bool bundle_begin(struct bundle_writer *writer, const char *path, const struct private_key *key,
                  struct error *error)
{
    uint8_t signature[SIGNATURE_BYTES];

    if (!reserve_header(writer, error))
        return false;

    uint8_t *header = writer->index.data;

    memcpy(header, BUNDLE_MAGIC, AT_VERSION);
    store_u32(header + AT_VERSION, BUNDLE_FORMAT_VERSION);
    store_u32(header + AT_INDEX_SIZE, (uint32_t)writer->index.size);
    memcpy(header + AT_PUBLIC_KEY, key->public_key.bytes, SIGNER_KEY_BYTES);
    return signer_sign(key, buffer_bytes(&writer->index), signature, error) &&
           file_draft_begin(&writer->draft, path, 0666, error) &&
           file_draft_append(&writer->draft, buffer_bytes(&writer->index), error) &&
           file_draft_append(&writer->draft, (struct bytes){signature, sizeof(signature)}, error);
}

bool bundle_append(struct bundle_writer *writer, const struct cache_entry *entry,
                   struct error *error)
{
    struct cache_entry listed = {0};
    struct bytes encoded = {0};
    bool is_listed = take_record(&writer->index, &writer->next_record, &encoded);
    bool ok = !is_listed || record_decode(encoded, &listed.record, &listed.sources, error);

    cache_entry_free(&listed);
    if (!ok)
        return false;
    if (!is_listed || memcmp(listed.record.part_digests, entry->record.part_digests,
                             sizeof(listed.record.part_digests)) != 0)
        return error_set(error, REASON_CACHE_BUSY, "an entry changed during the export");
    for (size_t part = 0; part < PART_COUNT; part++) {
        if (!file_draft_append(&writer->draft, buffer_bytes(&entry->parts[part]), error))
            return false;
    }
    return true;
}

bool bundle_end(struct bundle_writer *writer, bool ok, struct error *error)
{
    ok = ok && file_draft_commit(&writer->draft, true, error);
    file_draft_discard(&writer->draft);
    buffer_free(&writer->index);
    return ok;
}

static bool malformed(const char *why, struct error *error)
{
    return error_set(error, REASON_BAD_BUNDLE, "%s", why);
}

static bool read_index_size(struct bytes file, size_t *size, struct error *error)
{
    if (file.size < AT_INDEX_SIZE || memcmp(file.data, BUNDLE_MAGIC, AT_VERSION) != 0)
        return malformed("it is not a WarpGuard bundle", error);

    uint32_t version = load_u32(file.data + AT_VERSION);

    if (version > BUNDLE_FORMAT_VERSION)
        return error_set(error, REASON_NEWER_FORMAT,
                         "the bundle has format %u, and this release reads up to %d", version,
                         BUNDLE_FORMAT_VERSION);
    *size = file.size >= HEADER_BYTES ? load_u32(file.data + AT_INDEX_SIZE) : 0;
    if (version == 0 || *size < HEADER_BYTES || *size > INDEX_LIMIT_BYTES ||
        *size + SIGNATURE_BYTES > file.size)
        return malformed("its index is damaged or cut short", error);
    return true;
}

/* Works on a copy, so that what is parsed later is what the signature was checked on. */
static bool read_index(struct bytes file, struct bundle_reader *reader, struct error *error)
{
    struct public_key key;
    size_t size;

    if (!read_index_size(file, &size, error) ||
        !buffer_append(&reader->index, file.data, size, error))
        return false;
    memcpy(key.bytes, reader->index.data + AT_PUBLIC_KEY, SIGNER_KEY_BYTES);
    return signer_verify(&key, buffer_bytes(&reader->index), file.data + size, error) &&
           signer_fingerprint(&key, &reader->signer, error) &&
           digest_compute(buffer_bytes(&reader->index), &reader->id, error);
}

bool bundle_next_record(struct bundle_reader *reader, struct cache_entry *entry,
                        struct error *error)
{
    struct bytes encoded;

    *entry = (struct cache_entry){0};
    if (!take_record(&reader->index, &reader->next_record, &encoded))
        return malformed("its index is malformed", error);
    if (record_decode(encoded, &entry->record, &entry->sources, error)) {
        reader->next_part += record_total_bytes(&entry->record);
        return true;
    }
    if (error->reason == REASON_CACHE_CORRUPT)
        error->reason = REASON_BAD_BUNDLE;
    return false;
}

static bool count_entries(struct bundle_reader *reader, uint64_t file_size, struct error *error)
{
    for (bundle_rewind(reader); reader->next_record < reader->index.size; reader->entry_count++) {
        struct cache_entry entry;
        bool ok = bundle_next_record(reader, &entry, error);

        cache_entry_free(&entry);
        if (!ok)
            return false;
    }
    if (reader->next_part != file_size)
        return malformed(reader->next_part > file_size ? "it is cut short" : "it has trailing data",
                         error);
    bundle_rewind(reader);
    return true;
}

bool bundle_open(const char *path, struct bundle_reader *reader, struct error *error)
{
    struct bytes file;

    *reader = (struct bundle_reader){.path = path};

    bool ok = file_map(path, &file, error) && read_index(file, reader, error) &&
              count_entries(reader, file.size, error);

    file_unmap(&file);
    return ok;
}

bool bundle_next(struct bundle_reader *reader, struct cache_entry *entry, struct error *error)
{
    uint64_t at = reader->next_part;

    if (!bundle_next_record(reader, entry, error))
        return false;
    for (size_t part = 0; part < PART_COUNT; part++) {
        size_t size = entry->record.part_sizes[part];

        if (!file_read_range(reader->path, at, size, &entry->parts[part], error))
            return false;
        at += size;
    }
    if (entry_check_parts(entry, PART_COUNT, error))
        return true;
    if (error->reason == REASON_PART_TAMPERED)
        error->reason = REASON_BAD_SIGNATURE;
    return false;
}

void bundle_rewind(struct bundle_reader *reader)
{
    reader->next_record = HEADER_BYTES;
    reader->next_part = reader->index.size + SIGNATURE_BYTES;
}

void bundle_close(struct bundle_reader *reader)
{
    buffer_free(&reader->index);
}
