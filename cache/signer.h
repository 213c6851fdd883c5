/* Ed25519 keys for bundles, in the PEM files that `openssl genpkey` and `openssl pkey` write. */
#ifndef WARPGUARD_CACHE_SIGNER_H
#define WARPGUARD_CACHE_SIGNER_H

#include "common/digest.h"

enum {
    SIGNER_KEY_BYTES = 32,
    SIGNATURE_BYTES = 64,
};

struct public_key {
    uint8_t bytes[SIGNER_KEY_BYTES];
};

/* Wipe it after use. */
struct private_key {
    uint8_t seed[SIGNER_KEY_BYTES];
    struct public_key public_key;
};

/* Writes `path` and `path`.pub. It replaces neither. */
MUST_CHECK bool signer_generate(const char *path, struct public_key *key, struct error *error);
/* Refuses a file that everyone can read. */
MUST_CHECK bool signer_load_private(const char *path, struct private_key *key, struct error *error);
MUST_CHECK bool signer_load_public(const char *path, struct public_key *key, struct error *error);

/* The SHA-256 of the key's 32 bytes. */
MUST_CHECK bool signer_fingerprint(const struct public_key *key, struct digest *fingerprint,
                                   struct error *error);
MUST_CHECK bool signer_sign(const struct private_key *key, struct bytes message,
                            uint8_t signature[SIGNATURE_BYTES], struct error *error);
MUST_CHECK bool signer_verify(const struct public_key *key, struct bytes message,
                              const uint8_t signature[SIGNATURE_BYTES], struct error *error);

#endif
