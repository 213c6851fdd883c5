/* Where a branch in a check goes: on within the new code, or out in the stead of the site's own. */
#include "verify/cfi/expected.h"

/* Whether the site's own instruction, run now, would do just what this branch or call does. */
static bool stands_in(struct machine *machine, const struct machine_state *state,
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

static const char *branch_within(struct machine *machine, struct machine_state *state,
                                 const struct sass_op *op)
{
    const struct listing *listing = machine->listing;
    uint64_t place = op->value;

    if (op->kind == OP_BRANCH_INDEXED) {
        term low = machine_known(machine, state, machine_register(machine, state, op->a));
        term high = machine_known(machine, state, machine_register(machine, state, op->a + 1));

        if (op->a % 2 || term_node(&machine->terms, low).kind != TERM_CONSTANT ||
            high != term_constant(&machine->terms, 0))
            return "an indexed branch can go anywhere";
        place += term_node(&machine->terms, low).a;
    }
    if (place < listing->start || place % SASS_INSN_BYTES)
        return "it branches out of the check, or into an instruction";
    state->line = (place - listing->start) / SASS_INSN_BYTES;
    return NULL;
}

const char *machine_branch(struct machine *machine, struct machine_state *state,
                           const struct listing_line *line, bool *leaves)
{
    const struct sass_op *op = &line->op;

    *leaves = op->kind != OP_BRANCH_INDEXED &&
              (op->kind != OP_BRANCH || op->value < machine->listing->start);
    if (!*leaves)
        return branch_within(machine, state, op);
    if (!stands_in(machine, state, line))
        return "it leaves for a place that the site's own instruction may not go to";
    return timing_exit(&state->timing, machine->listing, line);
}
