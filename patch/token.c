/*
 * The token is the first 32 bits of Chaskey-12 (Mouha, "Chaskey: a MAC Algorithm for
 * Microcontrollers - Status Update and Proposal of Chaskey-12", 2015) over one whole block: the
 * path, the previous token, the thread's index, and the launch's nonce XOR the block's x index.
 */
#include "patch/check.h"

#include "common/private_param.h"

enum {
    ROUNDS = 12,
    WORDS = 4,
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

/* to = from ^ the private parameter's word at `field`. */
static void mix_in(const struct check *check, uint32_t to, uint32_t from, size_t field)
{
    uint32_t word = check->rewrite->path_register + PATH_TEMPORARY;

    emit(check->assembler, op_load_bank(word, check->rewrite->private_slot + field));
    emit(check->assembler, op_xor(to, from, word));
}

void emit_token(const struct check *check, uint32_t record)
{
    struct assembler *out = check->assembler;
    uint32_t first = check->rewrite->path_register;
    const uint32_t v[WORDS] = {first + PATH_STATE, first + CHAIN_MAC_STATE,
                               first + CHAIN_MAC_STATE + 1, first + CHAIN_MAC_STATE + 2};
    const uint32_t message[WORDS] = {record, record + 1, v[2], v[3]};

    emit(out, op_read_special(v[2], SPECIAL_THREAD));
    emit(out, op_read_special(v[3], SPECIAL_BLOCK_X));
    mix_in(check, v[3], v[3], offsetof(struct private_param, nonce));
    for (size_t i = 0; i < WORDS; i++) {
        mix_in(check, v[i], message[i], offsetof(struct private_param, key) + 4 * i);
        mix_in(check, v[i], v[i], offsetof(struct private_param, subkey) + 4 * i);
    }
    for (size_t round = 0; round < ROUNDS; round++)
        emit_round(out, v);
    mix_in(check, v[0], v[0], offsetof(struct private_param, subkey));

    /* Registers outlive a kernel, and the next one may save them to memory unread. */
    emit(out, op_set(first + PATH_TEMPORARY, 0));
    for (size_t i = 1; i < WORDS; i++)
        emit(out, op_set(v[i], 0));
}
