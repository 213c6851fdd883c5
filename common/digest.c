#include "common/digest.h"

#include <openssl/evp.h>
#include <string.h>

bool digest_compute(struct bytes input, struct digest *digest, struct error *error)
{
    if (!EVP_Digest(input.data, input.size, digest->bytes, NULL, EVP_sha256(), NULL))
        return error_set(error, REASON_CRYPTO, "OpenSSL could not compute SHA-256");
    return true;
}

bool digest_equal(const struct digest *left, const struct digest *right)
{
    return memcmp(left->bytes, right->bytes, DIGEST_BYTES) == 0;
}

void digest_to_text(const struct digest *digest, char text[DIGEST_TEXT_BYTES])
{
    bytes_to_hex(digest->bytes, DIGEST_BYTES, text);
}

bool digest_from_text(const char *text, struct digest *digest)
{
    return bytes_from_hex(text, digest->bytes, DIGEST_BYTES);
}
