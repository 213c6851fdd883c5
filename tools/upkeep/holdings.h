/* Which modules files hold now, for every architecture. Only their content is believed. */
#ifndef WARPGUARD_TOOLS_UPKEEP_HOLDINGS_H
#define WARPGUARD_TOOLS_UPKEEP_HOLDINGS_H

#include "cache/cache.h"
#include "tools/output.h"

struct holdings {
    const struct invocation *call;
    unsigned thread_count;
    json_t *scans;  /* for each kind of module and each file, the digests; null after a failure */
    json_t *listed; /* the digests that the operands' bundles and logs name */
    json_t *bundle_ids; /* of those bundles */
    int status;         /* of the first failure among the operands, which has been reported */
};

/* Free it after a failure too. */
MUST_CHECK bool holdings_init(struct holdings *holdings, const struct invocation *call,
                              struct error *error);
void holdings_free(struct holdings *holdings);

/* Reads the operands. It is a failure if they hold no module at all. */
void holdings_read_operands(struct holdings *holdings);
/* Whether they hold this one. The answer counts only if `status` is still 0. */
bool holdings_operands_hold(struct holdings *holdings, const struct cache_key *key);

/* Whether the file that a source names is gone or lacks the module. False if it cannot be read. */
bool holdings_source_lacks(struct holdings *holdings, const char *path,
                           const struct cache_key *key);

#endif
