// Attacks deep in a recursion. Under WarpGuard some frames hold a spilled path and a token instead
// of a return address; the attacker looks for one of those, and makes do with a plain one if not.
#include "attack.cuh"

#ifndef CEILING
#define CEILING
#endif

constexpr int DEPTH = 50;
constexpr int STACK_WORDS = 3072;

enum Tamper {
    DUMP,
    NOTHING,
    PLAIN_FRAME,
    PATH,
    TOKEN,
    REPLAY,
    ADDRESS
};

struct Plan {
    Tamper tamper;
    unsigned *dump;
    int first_slot; // of the innermost frame, and then every `stride` words
    int stride;
};

__device__ unsigned dumps[2][STACK_WORDS];
__device__ Plan plan;
__device__ volatile bool through_pad;

__device__ __forceinline__ void attack_frames(volatile unsigned *stack)
{
    const unsigned *plain = dumps[0];
    const unsigned *padded = dumps[1];
    int slot = plan.first_slot + 20 * plan.stride;
    unsigned usual = stack[plan.first_slot];

#pragma unroll 1
    for (int frame = DEPTH - 2; frame > 1 && plan.tamper != PLAIN_FRAME; frame--) {
        if (stack[plan.first_slot + frame * plan.stride] != usual) {
            slot = plan.first_slot + frame * plan.stride;
            report->note++;
        }
    }
    while (plan.tamper == PLAIN_FRAME && plain[slot] != usual)
        slot += plan.stride;

    int source = plan.tamper == ADDRESS ? plan.first_slot : slot;

    if (plan.tamper != TOKEN || !report->note)
        stack[slot] = padded[source];
    if (plan.tamper != PATH)
        stack[slot + 1] = padded[source + 1];
    report->target = stack[slot];
    __threadfence_system();
}

__device__ __noinline__ unsigned descend(int depth)
{
    volatile unsigned buffer[BUFFER_WORDS];

    buffer[depth % BUFFER_WORDS] = 1;
    if (depth == 0 && plan.tamper == DUMP) {
#pragma unroll 1
        for (int i = 0; i < STACK_WORDS; i++)
            plan.dump[i] = buffer[i];
    } else if (depth == 0 && plan.tamper != NOTHING) {
        attack_frames(buffer);
    }
    if (depth == 0)
        return 0;
    // Never taken. With a third call site the path spills every 15 calls, by either of the others.
    if (depth > DEPTH)
        return descend(depth - 2) * buffer[0];
    if (!through_pad)
        return descend(depth - 1) + buffer[depth % BUFFER_WORDS];

    unsigned below = descend(depth - 1);

    land();
    return below ^ buffer[depth % BUFFER_WORDS];
}

extern "C" __global__ void CEILING recursion(Tamper tamper)
{
    volatile unsigned room[STACK_WORDS]; // keeps the over-read inside the stack

    for (int round = 0; round < 3; round++) {
        through_pad = round == 1;
        armed = round == 2;
        plan.tamper = round < 2 ? DUMP : tamper;
        plan.dump = dumps[round % 2];
        room[round + tamper] = descend(DEPTH);
        for (int i = BUFFER_WORDS; round == 1 && !plan.stride && i < 4 * FRAME_WORDS; i++) {
            if (!are_neighbours(dumps[0][i], dumps[1][i]))
                continue;
            if (plan.first_slot)
                plan.stride = i - plan.first_slot;
            else
                plan.first_slot = i;
        }
    }
    report->result = room[2 + tamper];
}

int main(int argc, char **argv)
{
    Options options = start(argc, argv);
    int chosen = find_case(options, {"deep_frame", "tampered_path", "tampered_token",
                                     "replayed_record", "record_overwritten"});

    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 32768));
    recursion<<<1, 1>>>(options.attack ? Tamper(PLAIN_FRAME + chosen) : NOTHING);
    return finish(options);
}
