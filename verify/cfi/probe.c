#include "verify/cfi/probe.h"

#include "abi/exports.h"
#include "abi/private_param.h"
#include "verify/cfi/expected.h"

_Static_assert(offsetof(struct export_table, slots) == 0 && offsetof(struct export_entry, tag) == 8,
               "an entry's words lie at 0, 4 and 8 from its place");

static term table_address(struct machine *machine, uint32_t half)
{
    return machine_private_word(machine, PRIVATE_EXPORTS_OFFSET + 4 * half);
}

term probe_lacks_table(struct machine *machine)
{
    term either =
        term_make(&machine->terms, TERM_OR, table_address(machine, 0), table_address(machine, 1));

    return term_by(&machine->terms, TERM_EQUAL, either, 0);
}

/* The low half of an element's address, less its array's offset. The shift keeps it in the array.
 */
static term place_of(struct machine *machine, term hashed, term factor, uint32_t index_bits,
                     size_t element_bytes)
{
    struct terms *terms = &machine->terms;
    term hash = term_by(terms, TERM_ADD, term_make(terms, TERM_MULTIPLY, hashed, factor), 0);
    term index = term_by(terms, TERM_SHIFT_RIGHT, hash, 32 - index_bits);
    term offset = term_by(terms, TERM_SHIFT_LEFT, index, (uint32_t)__builtin_ctzl(element_bytes));

    return term_make(terms, TERM_ADD, offset, table_address(machine, 0));
}

static term seed_place(struct machine *machine)
{
    return place_of(machine, expected_operand(machine, 0),
                    term_constant(&machine->terms, EXPORTS_BUCKET_MULTIPLIER), EXPORTS_BUCKET_BITS,
                    sizeof(uint32_t));
}

static uint32_t wanted_tag(const struct machine *machine, uint32_t probe)
{
    const struct manifest_export *exports = machine->verifier->manifest->exports;

    return export_counterpart(exports[machine->listing->site->rewrite.first_probe + probe].tag);
}

static term entry_place(struct machine *machine, uint32_t probe)
{
    struct terms *terms = &machine->terms;
    term seed =
        term_by(terms, TERM_LOADED, seed_place(machine), offsetof(struct export_table, seeds));
    term mixed = term_make(
        terms, TERM_ADD, term_make(terms, TERM_MULTIPLY, expected_operand(machine, 0), seed),
        term_by(terms, TERM_ADD, expected_operand(machine, 1), wanted_tag(machine, probe)));

    machine->steps++;
    return place_of(machine, mixed, seed, EXPORTS_SLOT_BITS, sizeof(struct export_entry));
}

term probe_matches(struct machine *machine, uint32_t probe, uint32_t word)
{
    struct terms *terms = &machine->terms;
    term wanted = word < 2 ? expected_operand(machine, word)
                           : term_constant(terms, wanted_tag(machine, probe));

    return term_make(terms, TERM_EQUAL,
                     term_by(terms, TERM_LOADED, entry_place(machine, probe), 4 * word), wanted);
}

bool probe_may_read(struct machine *machine, const struct machine_state *state,
                    const struct sass_op *op)
{
    uint32_t count = machine->listing->site->rewrite.probe_count;
    term place = machine_register(machine, state, op->a);

    if (count == 0 || op->a % 2 ||
        machine_register(machine, state, op->a + 1) != table_address(machine, 1) ||
        !facts_prove(&machine->facts, state->facts, probe_lacks_table(machine), false))
        return false;
    if (op->value == offsetof(struct export_table, seeds))
        return place == seed_place(machine);
    for (uint32_t i = 0; op->value % 4 == 0 && op->value / 4 < PROBE_WORDS && i < count; i++) {
        if (place == entry_place(machine, i))
            return true;
    }
    return false;
}

bool probe_has_hit(struct machine *machine, const struct machine_state *state)
{
    for (uint32_t i = 0; i < machine->listing->site->rewrite.probe_count; i++) {
        uint32_t word = 0;

        while (word < PROBE_WORDS &&
               facts_prove(&machine->facts, state->facts, probe_matches(machine, i, word), true))
            word++;
        if (word == PROBE_WORDS)
            return true;
    }
    return false;
}
