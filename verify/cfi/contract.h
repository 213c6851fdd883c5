/* Judges one site's check. */
#ifndef WARPGUARD_VERIFY_CFI_CONTRACT_H
#define WARPGUARD_VERIFY_CFI_CONTRACT_H

#include "verify/context.h"
#include "verify/machine/listing.h"

/* A section's checks. A branch to an offset below `start` leaves for that place of the original. */
struct check_code {
    const struct listing_line *lines;
    size_t line_count;
    uint32_t start;  /* the offset of the first line */
    uint32_t entry;  /* where the branch in the site's place leads */
    uint32_t waited; /* the scoreboards that this branch waits for */
};

/* Explores every path through the check of one of the program's sites, against its contract. */
MUST_CHECK bool verify_check(struct verifier *verifier, uint32_t site_index,
                             const struct check_code *code);

#endif
