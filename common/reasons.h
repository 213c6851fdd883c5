/* Every reason code. Scripts match on the strings, so a released one never changes. */
#ifndef WARPGUARD_COMMON_REASONS_H
#define WARPGUARD_COMMON_REASONS_H

/* clang-format off */
#define REASON_LIST(X) \
    X(NONE, "none") \
    X(NO_MEMORY, "no-memory") \
    X(IO, "io-error") \
    X(CRYPTO, "crypto-failure") \
    X(LIMIT, "limit-exceeded") \
    X(NEWER_FORMAT, "newer-format") \
    X(BAD_IMAGE, "bad-image") \
    X(UNSUPPORTED_ARCH, "unsupported-arch") \
    X(BAD_MANIFEST, "bad-manifest") \
    X(MANIFEST_MISMATCH, "manifest-mismatch") \
    X(PATCH_FAILED, "patch-failed") \
    X(VERIFY_FAILED, "verify-failed")
/* clang-format on */

#endif
