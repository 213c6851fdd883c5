#include "verify/cfi/expected.h"

#include "abi/private_param.h"

term expected_operand(struct machine *machine, uint32_t half)
{
    const struct sass_transfer *transfer = &machine->listing->transfer;

    return term_leaf(&machine->terms,
                     transfer->operand == SASS_OPERAND_UNIFORM ? TERM_UNIFORM : TERM_REGISTER,
                     transfer->reg + half);
}

term expected_target(struct machine *machine, const struct manifest_target *target, uint32_t half)
{
    if (!machine->listing->transfer.absolute)
        return term_constant(&machine->terms, half ? 0 : target->offset);
    return term_make(&machine->terms, half ? TERM_ADDRESS_HIGH : TERM_ADDRESS_LOW, target->section,
                     target->offset);
}

term expected_path(struct machine *machine, uint32_t which)
{
    const struct manifest_rewrite *rewrite = &machine->listing->site->rewrite;

    if (rewrite->form == FORM_KERNEL)
        return machine_private_word(machine, PRIVATE_IDENTITY_OFFSET);
    return term_leaf(&machine->terms, TERM_REGISTER, manifest_path_register(rewrite, which));
}

term expected_is_unextended(struct machine *machine, term path)
{
    return term_by(&machine->terms, TERM_LESS, path, machine->listing->site->rewrite.path_base);
}

term expected_newest_call(struct machine *machine, term path)
{
    return term_by(&machine->terms, TERM_AND, path,
                   (1U << machine->listing->site->rewrite.path_bits) - 1);
}

term expected_older_path(struct machine *machine, term path)
{
    const struct manifest_rewrite *rewrite = &machine->listing->site->rewrite;
    term shifted = term_by(&machine->terms, TERM_ADD, path, 0U - rewrite->path_base);

    return term_by(&machine->terms, TERM_SHIFT_RIGHT, shifted, rewrite->path_bits);
}

/* Chaskey's round is four of these: x += y; y = (y <<< turn) ^ x. */
static void mix(struct terms *terms, term *x, term *y, uint32_t turn)
{
    *x = term_make(terms, TERM_ADD, *x, *y);
    *y = term_make(terms, TERM_XOR, term_by(terms, TERM_ROTATE_LEFT, *y, turn), *x);
}

static term with_private_word(struct machine *machine, term value, size_t field)
{
    return term_make(&machine->terms, TERM_XOR, value, machine_private_word(machine, field));
}

term expected_token(struct machine *machine, term path, term previous_token)
{
    enum {
        ROUNDS = 12
    };
    struct terms *terms = &machine->terms;
    term v[4] = {path, previous_token, term_leaf(terms, TERM_SPECIAL, SPECIAL_THREAD),
                 with_private_word(machine, term_leaf(terms, TERM_SPECIAL, SPECIAL_BLOCK_X),
                                   offsetof(struct private_param, nonce))};

    for (size_t i = 0; i < ARRAY_LENGTH(v); i++) {
        v[i] = with_private_word(machine, v[i], offsetof(struct private_param, key) + 4 * i);
        v[i] = with_private_word(machine, v[i], offsetof(struct private_param, subkey) + 4 * i);
    }
    for (int round = 0; round < ROUNDS; round++) {
        mix(terms, &v[0], &v[1], 5);
        v[0] = term_by(terms, TERM_ROTATE_LEFT, v[0], 16);
        mix(terms, &v[2], &v[3], 8);
        mix(terms, &v[0], &v[3], 13);
        mix(terms, &v[2], &v[1], 7);
        v[2] = term_by(terms, TERM_ROTATE_LEFT, v[2], 16);
    }
    return with_private_word(machine, v[0], offsetof(struct private_param, subkey));
}

static term linear_index(struct terms *terms, enum sass_special x, uint32_t sizes_slot)
{
    term index = term_leaf(terms, TERM_SPECIAL, x + 2);

    for (uint32_t axis = 2; axis-- > 0;) {
        term size = term_leaf(terms, TERM_BANK, sizes_slot + 4 * axis);

        index = term_make(terms, TERM_ADD, term_make(terms, TERM_MULTIPLY, index, size),
                          term_leaf(terms, TERM_SPECIAL, x + axis));
    }
    return index;
}

void expected_record(struct machine *machine, term words[4])
{
    const struct listing *listing = machine->listing;
    struct terms *terms = &machine->terms;

    words[0] = expected_operand(machine, 0);
    words[1] = expected_operand(machine, 1);
    words[2] = linear_index(terms, SPECIAL_BLOCK_X, listing->arch->grid_size_slot);
    words[3] = term_by(terms, TERM_ADD,
                       linear_index(terms, SPECIAL_THREAD_X, listing->arch->block_size_slot),
                       (listing->site_number + 1) << VIOLATION_THREAD_BITS);
}
