#include "verify/cfi/branch.h"

#include "verify/cfi/expected.h"

bool branch_stands_in(struct machine *machine, const struct machine_state *state,
                      const struct listing_line *line)
{
    const struct manifest_site *site = machine->listing->site;
    const struct sass_transfer *own = &machine->listing->transfer;
    struct manifest_target place = {.section = site->section, .offset = line->op.value};

    if (own->absolute)
        place = (struct manifest_target){.section = line->address.section,
                                         .offset = line->address.offset};
    if (!sass_transfer_is_plain(own, sass_load(site->window)) ||
        line->op.kind != sass_op_direct_form(own) || place.section == 0)
        return false;
    if (own->operand == SASS_OPERAND_NONE)
        return site->target_count == 1 && manifest_compare_targets(&place, site->targets) == 0;
    for (uint32_t half = 0; half < 2; half++) {
        term operand = own->operand == SASS_OPERAND_UNIFORM
                           ? expected_operand(machine, half)
                           : machine_register(machine, state, own->reg + half);

        if (machine_known(machine, state, operand) != expected_target(machine, &place, half))
            return false;
    }
    return own->operand != SASS_OPERAND_BANK && own->base == 0;
}
