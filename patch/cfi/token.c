/*
 * The token is the first 32 bits of Chaskey-12 (Mouha, "Chaskey: a MAC Algorithm for
 * Microcontrollers - Status Update and Proposal of Chaskey-12", 2015) over one whole block: the
 * path, the previous token, the thread's index, and the launch's nonce XOR the block's x index.
 */
#include "patch/cfi/check.h"

#include "abi/private_param.h"

enum {
    ROUNDS = 12,
    WORDS = 4,

    KEY = offsetof(struct private_param, key),
    SUBKEY = offsetof(struct private_param, subkey),
    NONCE = offsetof(struct private_param, nonce),
};

static void emit_round(struct assembler *out, const uint32_t v[WORDS])
{
    /* The two halves of a round are interleaved, since each waits on its own results. */
    emit(out, op_add(v[0], v[0], v[1]));
    emit(out, op_rotate_left(v[1], v[1], 5));
    emit(out, op_add(v[2], v[2], v[3]));
    emit(out, op_rotate_left(v[3], v[3], 8));
    emit(out, op_xor(v[1], v[1], v[0]));
    emit(out, op_rotate_left(v[0], v[0], 16));
    emit(out, op_xor(v[3], v[3], v[2]));

    emit(out, op_add(v[2], v[2], v[1]));
    emit(out, op_rotate_left(v[1], v[1], 7));
    emit(out, op_add(v[0], v[0], v[3]));
    emit(out, op_rotate_left(v[3], v[3], 13));
    emit(out, op_xor(v[1], v[1], v[2]));
    emit(out, op_rotate_left(v[2], v[2], 16));
    emit(out, op_xor(v[3], v[3], v[0]));
}

static void load(const struct check *check, uint32_t to, size_t field, size_t word)
{
    emit(check->assembler, op_load_bank(to, check->rewrite->private_slot + field + 4 * word));
}

/*
 * v = block ^ key ^ subkey, which leaves the subkey's first word in `spare`. Loads take long, so
 * they go out together, into whichever registers are still free.
 */
static void emit_whitening(const struct check *check, const uint32_t v[WORDS], uint32_t spare,
                           uint32_t record)
{
    struct assembler *out = check->assembler;

    emit(out, op_read_special(v[2], SPECIAL_THREAD));
    emit(out, op_read_special(v[3], SPECIAL_BLOCK_X));
    load(check, v[0], NONCE, 0);
    load(check, v[1], KEY, 3);
    load(check, spare, SUBKEY, 3);
    emit(out, op_xor(v[3], v[3], v[0]));
    emit(out, op_xor(v[3], v[3], v[1]));
    emit(out, op_xor(v[3], v[3], spare));

    load(check, v[0], KEY, 2);
    load(check, spare, SUBKEY, 2);
    load(check, v[1], KEY, 1);
    emit(out, op_xor(v[2], v[2], v[0]));
    emit(out, op_xor(v[1], record + 1, v[1]));
    emit(out, op_xor(v[2], v[2], spare));

    load(check, v[0], KEY, 0);
    load(check, spare, SUBKEY, 1);
    emit(out, op_xor(v[1], v[1], spare));
    emit(out, op_xor(v[0], record, v[0]));

    load(check, spare, SUBKEY, 0);
    emit(out, op_xor(v[0], v[0], spare));
}

void emit_token(const struct check *check, uint32_t record)
{
    struct assembler *out = check->assembler;
    uint32_t spare = path_register(check, PATH_TEMPORARY);
    uint32_t state = path_register(check, CHAIN_MAC_STATE);
    const uint32_t v[WORDS] = {path_register(check, PATH_STATE), state, state + 1, state + 2};

    emit_whitening(check, v, spare, record);
    for (size_t round = 0; round < ROUNDS; round++)
        emit_round(out, v);
    emit(out, op_xor(v[0], v[0], spare));

    /* Registers outlive a kernel, and the next one may save them to memory unread. */
    emit(out, op_set(spare, 0));
    for (size_t i = 1; i < WORDS; i++)
        emit(out, op_set(v[i], 0));
}
