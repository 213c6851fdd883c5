/* SHA-256, the identity of a module. */
#ifndef WARPGUARD_COMMON_DIGEST_H
#define WARPGUARD_COMMON_DIGEST_H

#include "common/bytes.h"

enum {
    DIGEST_BYTES = 32,
    DIGEST_TEXT_BYTES = 2 * DIGEST_BYTES + 1,
};

struct digest {
    uint8_t bytes[DIGEST_BYTES];
};

MUST_CHECK bool digest_compute(struct bytes input, struct digest *digest, struct error *error);
bool digest_equal(const struct digest *left, const struct digest *right);
void digest_to_text(const struct digest *digest, char text[DIGEST_TEXT_BYTES]);
MUST_CHECK bool digest_from_text(const char *text, struct digest *digest);

#endif
