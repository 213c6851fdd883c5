/* A cubin that is being rewritten. */
#ifndef WARPGUARD_REWRITE_REWRITE_H
#define WARPGUARD_REWRITE_REWRITE_H

#include "flow/slots.h"
#include "image/code_map.h"
#include "image/cubin_write.h"

struct rewrite {
    struct cubin cubin;
    struct cubin_meta *metas;
    struct cubin_draft draft;
    const struct flow_survey *survey; /* of the same cubin; needed only if a function moves */
    struct code_map *maps;            /* for each section */

    /* Relocations for new code, whose addends are still offsets of the original. */
    struct cubin_reloc *addresses;
    size_t address_count;
};

/* `cubin` must outlive the rewrite, which the caller closes after a failure too. */
MUST_CHECK bool rewrite_open(struct rewrite *rewrite, struct bytes cubin,
                             const struct flow_survey *survey, struct error *error);
/* Settles what depends on every section's layout, and writes the file to the empty `out`. */
MUST_CHECK bool rewrite_write(struct rewrite *rewrite, struct buffer *out, struct error *error);
void rewrite_close(struct rewrite *rewrite);

#endif
