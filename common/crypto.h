/*
 * The primitives taken from OpenSSL. They run in a private library context, which reads no host
 * configuration and is never torn down, so they work on any thread and during exit.
 */
#ifndef WARPGUARD_COMMON_CRYPTO_H
#define WARPGUARD_COMMON_CRYPTO_H

#include "common/bytes.h"

enum {
    CRYPTO_HASH_BYTES = 32,
};

MUST_CHECK bool crypto_sha256(struct bytes input, uint8_t hash[CRYPTO_HASH_BYTES],
                              struct error *error);

/* HMAC-SHA256 of the parts, joined with nothing between them: the caller frames them. */
MUST_CHECK bool crypto_hmac(struct bytes key, const struct bytes *parts, size_t part_count,
                            uint8_t tag[CRYPTO_HASH_BYTES], struct error *error);

/* At most 256 bytes, straight from the kernel, so that a fork shares no generator state. */
MUST_CHECK bool crypto_random(void *out, size_t size, struct error *error);

/* Takes the same time wherever the two differ. */
bool crypto_equal(const void *left, const void *right, size_t size);

void crypto_wipe(void *secret, size_t size);

#endif
