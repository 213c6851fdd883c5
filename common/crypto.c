#include "common/crypto.h"

#include <errno.h>
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "common/crypto_start.h"

static pthread_once_t fetch_once = PTHREAD_ONCE_INIT;
static EVP_MD *sha256;
static EVP_MAC *hmac;

static void fetch_algorithms(void)
{
    if (!crypto_start_openssl())
        return;

    OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();

    if (!library)
        return;
    sha256 = EVP_MD_fetch(library, OSSL_DIGEST_NAME_SHA2_256, NULL);
    hmac = EVP_MAC_fetch(library, OSSL_MAC_NAME_HMAC, NULL);
}

static bool start(struct error *error)
{
    if (pthread_once(&fetch_once, fetch_algorithms) != 0 || !sha256 || !hmac)
        return error_set(error, REASON_CRYPTO, "OpenSSL does not provide SHA-256 and HMAC");
    return true;
}

bool crypto_sha256(struct bytes input, uint8_t hash[CRYPTO_HASH_BYTES], struct error *error)
{
    if (!start(error))
        return false;
    if (!EVP_Digest(input.data, input.size, hash, NULL, sha256, NULL))
        return error_set(error, REASON_CRYPTO, "OpenSSL could not compute SHA-256");
    return true;
}

bool crypto_hmac(struct bytes key, const struct bytes *parts, size_t part_count,
                 uint8_t tag[CRYPTO_HASH_BYTES], struct error *error)
{
    if (!start(error))
        return false;

    char digest_name[] = OSSL_DIGEST_NAME_SHA2_256;
    const OSSL_PARAM params[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest_name, 0),
        OSSL_PARAM_construct_end(),
    };
    EVP_MAC_CTX *context = EVP_MAC_CTX_new(hmac);
    bool ok = context && EVP_MAC_init(context, key.data, key.size, params);
    size_t tag_size = 0;

    for (size_t i = 0; ok && i < part_count; i++)
        ok = EVP_MAC_update(context, parts[i].data, parts[i].size);
    ok = ok && EVP_MAC_final(context, tag, &tag_size, CRYPTO_HASH_BYTES);
    EVP_MAC_CTX_free(context);
    if (!ok || tag_size != CRYPTO_HASH_BYTES)
        return error_set(error, REASON_CRYPTO, "OpenSSL could not compute HMAC-SHA256");
    return true;
}

bool crypto_random(void *out, size_t size, struct error *error)
{
    if (getentropy(out, size) != 0)
        return error_set(error, REASON_CRYPTO, "no random bytes: %s", strerror(errno));
    return true;
}

bool crypto_equal(const void *left, const void *right, size_t size)
{
    return CRYPTO_memcmp(left, right, size) == 0;
}

void crypto_wipe(void *secret, size_t size)
{
    explicit_bzero(secret, size);
}
