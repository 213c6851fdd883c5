#include "cache/pack.h"

#include <stdlib.h>
#include <zstd.h>

#include "cache/record.h"

enum {
    /* Compression is on the path of every `add`. Higher levels gain little for their time. */
    COMPRESSION_LEVEL = 3,
    SMALLEST_WINDOW_LOG = 10,
    LARGEST_WINDOW_LOG = 31,
};

/* A patch moves every section, and kernels repeat each other, so a match may lie anywhere. */
static bool configure(ZSTD_CCtx *context, struct bytes prefix, size_t content_size)
{
    int window_log = SMALLEST_WINDOW_LOG;

    while (window_log < LARGEST_WINDOW_LOG && (size_t)1 << window_log < prefix.size + content_size)
        window_log++;
    return !ZSTD_isError(
               ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL)) &&
           !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, window_log)) &&
           !ZSTD_isError(ZSTD_CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, 1)) &&
           !ZSTD_isError(ZSTD_CCtx_refPrefix(context, prefix.data, prefix.size));
}

static bool compress(struct bytes content, struct bytes prefix, struct buffer *frame,
                     struct error *error)
{
    if (!buffer_reserve(frame, ZSTD_compressBound(content.size), error))
        return false;

    ZSTD_CCtx *context = ZSTD_createCCtx();
    bool is_ready = context && configure(context, prefix, content.size);
    size_t size =
        is_ready ? ZSTD_compress2(context, frame->data, frame->capacity, content.data, content.size)
                 : 0;

    ZSTD_freeCCtx(context);
    if (ZSTD_isError(size))
        return error_set(error, REASON_NO_MEMORY, "zstd failed: %s", ZSTD_getErrorName(size));

    /* The worst case that was reserved is as large as the content, and the entry is kept a while.
     */
    uint8_t *fitted = size ? realloc(frame->data, size) : NULL;

    if (!fitted)
        return error_no_memory(error);
    *frame = (struct buffer){fitted, size, size};
    return true;
}

/* The verifier judged `content`, so the stored form must give back just that. */
static bool pack_part(struct cache_entry *entry, enum cache_part part, struct bytes content,
                      struct bytes prefix, struct error *error)
{
    struct buffer before = entry->parts[part];
    struct buffer unpacked = {0};

    entry->parts[part] = (struct buffer){0};

    bool ok = compress(content, prefix, &entry->parts[part], error) &&
              entry_unpack(entry, part, prefix, &unpacked, error) &&
              (bytes_equal(buffer_bytes(&unpacked), content) ||
               error_set(error, REASON_VERIFY_FAILED, "the %s changed in compression",
                         cache_part_names[part]));

    buffer_free(&unpacked);
    buffer_free(&before);
    return ok;
}

bool entry_pack(struct cache_entry *entry, struct bytes original, struct error *error)
{
    const struct bytes none = {0};
    struct bytes manifest = buffer_bytes(&entry->parts[PART_MANIFEST]);
    struct bytes payload = buffer_bytes(&entry->parts[PART_PAYLOAD]);
    bool is_ptx = entry->record.key.ptx_sm != 0;

    entry->record.packed = true;
    return pack_part(entry, PART_MANIFEST, manifest, none, error) &&
           pack_part(entry, PART_ORIGINAL, original, is_ptx ? payload : none, error) &&
           (is_ptx || payload.size == 0 ||
            pack_part(entry, PART_PAYLOAD, payload, original, error)) &&
           entry_describe_parts(entry, error);
}

bool entry_repack(struct cache_entry *entry, struct error *error)
{
    struct buffer original = {0};
    bool ok = entry->record.packed || (entry_original(entry, &original, error) &&
                                       entry_pack(entry, buffer_bytes(&original), error));

    buffer_free(&original);
    return ok;
}
