/* Starts OpenSSL in a way that a lack of memory cannot hang. */
#ifndef WARPGUARD_COMMON_CRYPTO_START_H
#define WARPGUARD_COMMON_CRYPTO_START_H

#include "common/error.h"

/* Call it once, before any other use of OpenSSL. */
MUST_CHECK bool crypto_start_openssl(void);

#endif
