#include "tools/pipeline/pipeline.h"

#include <stdlib.h>
#include <time.h>
#include <zstd.h>

#include "cache/record.h"
#include "image/size.h"
#include "verify/verify.h"

enum {
    /* Compression is on the path of every `add`, and its result is read only by `verify`. */
    ZSTD_FAST_LEVEL = 1,
};

/* Sets what the shim is told about a module, all of which follows from the manifest. */
static bool summarize(const struct manifest *manifest, struct cache_entry *entry,
                      struct error *error)
{
    struct cache_record *record = &entry->record;

    record->sm = manifest->sm;
    record->patcher_version = manifest->patcher_version;
    for (size_t i = 0; i < manifest->site_count; i++) {
        const struct manifest_site *site = &manifest->sites[i];
        bool is_protected = site->outcome == OUTCOME_PROTECTED;
        uint8_t gap[CACHE_GAP_BYTES];

        record->protected_count += is_protected && site->site_class != SITE_DIRECT_CALL;
        record->inexact_count += is_protected && site->precision == PRECISION_SET;
        store_u32(gap, site->section);
        store_u32(gap + 4, site->offset);
        if (outcome_is_gap(site->outcome) &&
            !buffer_append(&entry->parts[PART_GAPS], gap, sizeof(gap), error))
            return false;
    }
    return manifest_to_roster(manifest, &entry->parts[PART_ROSTER], error);
}

static bool compress(struct bytes cubin, struct buffer *packed, struct error *error)
{
    if (!buffer_reserve(packed, ZSTD_compressBound(cubin.size), error))
        return false;

    size_t size =
        ZSTD_compress(packed->data, packed->capacity, cubin.data, cubin.size, ZSTD_FAST_LEVEL);

    if (ZSTD_isError(size))
        return error_set(error, REASON_NO_MEMORY, "zstd failed: %s", ZSTD_getErrorName(size));
    /* The worst case that was reserved is as large as the cubin, and the entry is kept a while. */
    uint8_t *fitted = realloc(packed->data, size);

    if (!fitted)
        return error_no_memory(error);
    *packed = (struct buffer){fitted, size, size};
    return true;
}

/* The verifier reads the manifest back from the entry, so that it judges what will be stored. */
static bool verify_and_summarize(struct bytes cubin, struct cache_entry *entry, struct error *error)
{
    struct manifest stored;

    if (!entry_manifest(entry, &stored, error))
        return false;

    bool ok = verify_patch(cubin, buffer_bytes(&entry->parts[PART_PAYLOAD]), &stored, error) &&
              summarize(&stored, entry, error);

    manifest_free(&stored);
    return ok;
}

bool protect_cubin(struct bytes cubin, const struct manifest *plan, struct cache_entry *entry,
                   struct error *error)
{
    struct buffer *payload = &entry->parts[PART_PAYLOAD];

    if (!compress(cubin, &entry->parts[PART_ORIGINAL], error) ||
        !manifest_to_json(plan, false, &entry->parts[PART_MANIFEST], error) ||
        !patch_apply(cubin, plan, payload, error) || !verify_and_summarize(cubin, entry, error))
        return false;
    /* For PTX the shim has no cubin of its own to load. */
    if (entry->record.key.ptx_sm && payload->size == 0 &&
        !buffer_append(payload, cubin.data, cubin.size, error))
        return false;
    entry->record.added_time = (uint64_t)time(NULL);
    return entry_describe_parts(entry, error);
}

bool entry_original(const struct cache_entry *entry, struct buffer *cubin, struct error *error)
{
    struct bytes packed = buffer_bytes(&entry->parts[PART_ORIGINAL]);
    unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);

    /* zstd's two failure values are past the limit too. */
    if (size == 0 || size > IMAGE_MAX_CODE_BYTES)
        return error_set(error, REASON_VERIFY_FAILED, "the stored original has no usable size");
    if (!buffer_reserve(cubin, size, error))
        return false;
    if (ZSTD_decompress(cubin->data, size, packed.data, packed.size) != size)
        return error_set(error, REASON_VERIFY_FAILED, "the stored original does not decompress");
    cubin->size = size;
    return true;
}

bool entry_manifest(const struct cache_entry *entry, struct manifest *manifest, struct error *error)
{
    return manifest_from_json(buffer_bytes(&entry->parts[PART_MANIFEST]), manifest, error);
}

static bool disagrees(const char *what, struct error *error)
{
    return error_set(error, REASON_VERIFY_FAILED, "the entry's %s disagrees with its manifest",
                     what);
}

static bool check_summary(const struct cache_entry *entry, const struct manifest *manifest,
                          struct error *error)
{
    const struct cache_record *record = &entry->record;
    struct cache_entry derived = {0};
    bool ok = summarize(manifest, &derived, error);

    if (ok && (manifest->relocatable || manifest->profile != record->key.profile ||
               derived.record.sm != record->sm ||
               derived.record.patcher_version != record->patcher_version ||
               derived.record.protected_count != record->protected_count ||
               derived.record.inexact_count != record->inexact_count))
        ok = disagrees("record", error);
    for (size_t part = PART_GAPS; ok && part <= PART_ROSTER; part++) {
        if (!bytes_equal(buffer_bytes(&derived.parts[part]), buffer_bytes(&entry->parts[part])))
            ok = disagrees(cache_part_names[part], error);
    }
    cache_entry_free(&derived);
    return ok;
}

/* That a PTX entry's cubin came from its PTX cannot be checked: the key or signer vouches for it.
 */
static bool check_code(const struct cache_entry *entry, struct bytes original,
                       const struct manifest *manifest, struct error *error)
{
    const struct cache_key *key = &entry->record.key;
    struct bytes patched = buffer_bytes(&entry->parts[PART_PAYLOAD]);
    struct digest digest;

    if (!digest_compute(original, &digest, error))
        return false;
    if (!digest_equal(&digest, &manifest->module_digest) ||
        (!key->ptx_sm && !digest_equal(&digest, &key->digest)))
        return disagrees("digest", error);
    if (key->ptx_sm && patched.size == 0)
        return disagrees("payload", error);
    if (key->ptx_sm && bytes_equal(patched, original))
        patched = (struct bytes){0};
    return verify_patch(original, patched, manifest, error);
}

bool protect_recheck(const struct cache_entry *entry, struct error *error)
{
    struct manifest manifest;
    struct buffer original = {0};

    if (!entry_manifest(entry, &manifest, error))
        return false;

    bool ok = entry_original(entry, &original, error) &&
              check_code(entry, buffer_bytes(&original), &manifest, error) &&
              check_summary(entry, &manifest, error);

    buffer_free(&original);
    manifest_free(&manifest);
    return ok;
}
