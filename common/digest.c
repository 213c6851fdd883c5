#include "common/digest.h"

#include <string.h>

#include "common/crypto.h"

bool digest_compute(struct bytes input, struct digest *digest, struct error *error)
{
    return crypto_sha256(input, digest->bytes, error);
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
