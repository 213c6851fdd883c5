/* What a correct look-up in the export table reads and compares. A probe is one of the site's tags.
 */
#ifndef WARPGUARD_VERIFY_CFI_PROBE_H
#define WARPGUARD_VERIFY_CFI_PROBE_H

#include "verify/machine/machine.h"

enum {
    PROBE_WORDS = 3, /* of an entry: the address's halves, and the tag */
};

term probe_lacks_table(struct machine *machine);
/* Whether one word of the entry in the operand's slot is as it must be. */
term probe_matches(struct machine *machine, uint32_t probe, uint32_t word);

/* Whether the load is of the operand's seed or of one of its entries, in a table that is there. */
bool probe_may_read(struct machine *machine, const struct machine_state *state,
                    const struct sass_op *op);
/* Whether the path has found the operand in the table, with one of the site's tags. */
bool probe_has_hit(struct machine *machine, const struct machine_state *state);

#endif
