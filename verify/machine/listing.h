/* A section's new code, decoded, and the site for which it is being run. */
#ifndef WARPGUARD_VERIFY_MACHINE_LISTING_H
#define WARPGUARD_VERIFY_MACHINE_LISTING_H

#include "sass/instruction.h"
#include "sass/op.h"
#include "verify/context.h"

struct listing_line {
    bool is_read; /* or else it belongs to a check on memory */
    struct sass_insn insn;
    struct sass_op op;
    const struct manifest_site *transfer_of; /* it is that site's own instruction, and has no op */

    /* The driver puts this place's address into an absolute op, or half of it into any other. */
    bool relocated;
    bool high;
    struct flow_place address;
};

struct listing {
    const struct sass_arch *arch;
    const struct manifest_site *site;
    uint32_t site_number; /* in a violation record */
    struct sass_transfer transfer;
    struct sass_insn replaced; /* the site's own instruction */

    /* What the code may use. */
    struct sass_set added; /* registers that the program never had */
    struct sass_set dead;  /* registers of the program's that it need not restore */
    struct sass_set never_stored;
    uint8_t writable_predicates;
    bool has_frame;
    uint32_t private_slot; /* or MANIFEST_NONE */
    uint8_t live_predicates;
    uint32_t register_count; /* that every kernel which can run it has */
    uint32_t waited;         /* the scoreboards that the branch into it waits for */
    uint32_t entry;          /* where that branch leads */

    uint32_t start; /* where the original instructions end */
    const struct listing_line *lines;
    size_t line_count;
};

#endif
