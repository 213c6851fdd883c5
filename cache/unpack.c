/* Apart from pack.c, so that the shim links no compressor. */
#include "cache/pack.h"

#include <zstd.h>

#include "cache/record.h"
#include "image/size.h"

bool entry_part_is_compressed(const struct cache_record *record, enum cache_part part)
{
    if (part == PART_PAYLOAD)
        return record->packed && !record->key.ptx_sm;
    return part == PART_ORIGINAL || (part == PART_MANIFEST && record->packed);
}

static bool decompress(struct bytes frame, struct bytes prefix, const char *name,
                       struct buffer *content, struct error *error)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);

    /* zstd's two failure values are past the limit too. */
    if (size == 0 || size > IMAGE_MAX_CODE_BYTES)
        return error_set(error, REASON_VERIFY_FAILED, "the stored %s has no usable size", name);

    ZSTD_DCtx *context = ZSTD_createDCtx();
    bool ok = (context && !ZSTD_isError(ZSTD_DCtx_refPrefix(context, prefix.data, prefix.size))) ||
              error_no_memory(error);

    ok = ok && buffer_reserve(content, size, error) &&
         (ZSTD_decompressDCtx(context, content->data, size, frame.data, frame.size) == size ||
          error_set(error, REASON_VERIFY_FAILED, "the stored %s does not decompress", name));
    ZSTD_freeDCtx(context);
    if (ok)
        content->size = size;
    else
        buffer_free(content);
    return ok;
}

bool entry_unpack(const struct cache_entry *entry, enum cache_part part, struct bytes original,
                  struct buffer *content, struct error *error)
{
    const struct cache_record *record = &entry->record;
    struct bytes stored = buffer_bytes(&entry->parts[part]);
    struct bytes prefix = {0};

    if (!entry_part_is_compressed(record, part) || (part == PART_PAYLOAD && stored.size == 0))
        return buffer_append(content, stored.data, stored.size, error);
    if (part == PART_PAYLOAD)
        prefix = original;
    else if (part == PART_ORIGINAL && record->packed && record->key.ptx_sm)
        prefix = buffer_bytes(&entry->parts[PART_PAYLOAD]);
    return decompress(stored, prefix, cache_part_names[part], content, error);
}
