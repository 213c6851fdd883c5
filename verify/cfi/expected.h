/* The values that a correct check deals in, as terms over the state in which it was entered. */
#ifndef WARPGUARD_VERIFY_CFI_EXPECTED_H
#define WARPGUARD_VERIFY_CFI_EXPECTED_H

#include "verify/machine/machine.h"

/* Half of the transfer's operand, and the same half of a target as that operand would hold it. */
term expected_operand(struct machine *machine, uint32_t half);
term expected_target(struct machine *machine, const struct manifest_target *target, uint32_t half);

/* One of the registers reserved for the call path, such as PATH_STATE. */
term expected_path(struct machine *machine, uint32_t which);
/* Whether the path's newest call started it, or spilled it. */
term expected_is_unextended(struct machine *machine, term path);
/* Of any other path: the bits that tell its newest call, and what it was before that call. */
term expected_newest_call(struct machine *machine, term path);
term expected_older_path(struct machine *machine, term path);
term expected_token(struct machine *machine, term path, term previous_token);

/* The four words of this site's violation record. */
void expected_record(struct machine *machine, term words[4]);

#endif
