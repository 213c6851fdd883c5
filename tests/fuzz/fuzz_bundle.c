/* The input is a bundle, which is signed anew so that the parser behind the signature is reached.
 */
#include <string.h>

#include "cache/bundle.h"
#include "cache/pack.h"
#include "cache/sources.h"
#include "tests/fuzz/fuzz.h"

enum {
    AT_INDEX_SIZE = 12,
    AT_PUBLIC_KEY = 16,
    HEADER_BYTES = AT_PUBLIC_KEY + SIGNER_KEY_BYTES,
};

static void sign(struct buffer *bundle)
{
    /* The first test vector of RFC 8032. */
    static const char seed[] = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
    static const char point[] = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
    size_t index_size = bundle->size >= HEADER_BYTES ? load_u32(bundle->data + AT_INDEX_SIZE) : 0;
    struct private_key key;
    struct error error;

    if (index_size >= HEADER_BYTES && index_size + SIGNATURE_BYTES <= bundle->size)
        require(bytes_from_hex(seed, key.seed, SIGNER_KEY_BYTES) &&
                bytes_from_hex(point, bundle->data + AT_PUBLIC_KEY, SIGNER_KEY_BYTES) &&
                signer_sign(&key, (struct bytes){bundle->data, index_size},
                            bundle->data + index_size, &error));
}

static void unpack(const struct cache_entry *entry)
{
    struct buffer original = {0};
    struct buffer payload = {0};
    struct error error;

    if (entry_original(entry, &original, &error) &&
        !entry_unpack(entry, PART_PAYLOAD, buffer_bytes(&original), &payload, &error))
        require(payload.size == 0);
    buffer_free(&original);
    buffer_free(&payload);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer bundle = {0};
    struct bundle_reader reader;
    struct error error;

    require(buffer_append(&bundle, data, size, &error));
    sign(&bundle);

    bool ok = bundle_open(fuzz_file(buffer_bytes(&bundle)), &reader, &error);

    require(ok || error.reason != REASON_BAD_SIGNATURE);
    for (size_t i = 0; ok && i < reader.entry_count; i++) {
        struct cache_entry entry;

        ok = bundle_next(&reader, &entry, &error);
        require(memchr(entry.record.source, '\0', sizeof(entry.record.source)));
        require(sources_are_whole(buffer_bytes(&entry.sources)));
        /* Even if a digest is wrong, as a signer could have given the right one. */
        unpack(&entry);
        cache_entry_free(&entry);
    }
    bundle_close(&reader);
    buffer_free(&bundle);
    return 0;
}
