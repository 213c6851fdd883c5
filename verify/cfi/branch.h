/* When a check may leave by a branch of its own. */
#ifndef WARPGUARD_VERIFY_CFI_BRANCH_H
#define WARPGUARD_VERIFY_CFI_BRANCH_H

#include "verify/machine/machine.h"

/* Whether the site's own instruction, run now, would do just what this branch or call does. */
bool branch_stands_in(struct machine *machine, const struct machine_state *state,
                      const struct listing_line *line);

#endif
