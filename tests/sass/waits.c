#include "tests/sass/waits.h"

#include <inttypes.h>
#include <stdio.h>

#include "sass/table/form.h"

enum {
    SM_LIMIT = 128,
    LONGEST = 64,
};

static struct wait {
    const char *writer;
    uint32_t latency;
    uint64_t least;
    uint64_t count;
} waits[SM_LIMIT][SASS_OPERATION_LIMIT][2][UNIT_QUEUED + 1]; /* the 2: register or predicate */

struct result {
    const struct sass_form *form;
    uint32_t latency;
    uint64_t cycle;
};

static void count_read(uint32_t sm, const struct result *result, uint32_t number,
                       enum sass_unit reader, uint64_t cycle)
{
    if (!result->form || cycle - result->cycle >= LONGEST)
        return;

    struct wait *wait = &waits[sm][result->form->operation][number >= SASS_P0][reader];

    if (!wait->count || cycle - result->cycle < wait->least)
        *wait = (struct wait){result->form->mnemonic, result->latency, cycle - result->cycle,
                              wait->count};
    wait->count++;
}

/* Takes the lowest number out of a set, or returns SASS_NO_REGISTER. */
static uint32_t take(struct sass_set *set)
{
    for (uint32_t i = 0; i < ARRAY_LENGTH(set->words); i++) {
        if (set->words[i]) {
            uint32_t bit = (uint32_t)__builtin_ctzll(set->words[i]);

            set->words[i] &= set->words[i] - 1;
            return 64 * i + bit;
        }
    }
    return SASS_NO_REGISTER;
}

void waits_measure(uint32_t sm, struct bytes code)
{
    const struct sass_arch *arch = sass_arch_find(sm);
    struct result results[SASS_NUMBER_COUNT] = {0};
    struct sass_instruction instruction;
    uint64_t cycle = 0;

    for (size_t at = 0; at + SASS_INSN_BYTES <= code.size; at += SASS_INSN_BYTES) {
        struct sass_insn insn = sass_load(code.data + at);
        uint32_t number;

        if (!sass_decode(arch, insn, 0, &instruction))
            return;
        /* A wait on a scoreboard takes an unknown time, and so does a transfer. */
        cycle += sass_get(insn, SASS_WAIT_MASK) ? LONGEST : 0;
        while ((number = take(&instruction.reads)) != SASS_NO_REGISTER)
            count_read(sm, &results[number], number, instruction.form->unit, cycle);
        while ((number = take(&instruction.writes)) != SASS_NO_REGISTER)
            results[number] = (struct result){instruction.writes_late ? NULL : instruction.form,
                                              instruction.latency, cycle};
        cycle += instruction.form->unit == UNIT_BRANCH ? LONGEST : sass_get(insn, SASS_STALL);
    }
}

void waits_print(void)
{
    for (uint32_t sm = 0; sm < SM_LIMIT; sm++) {
        for (size_t i = 0; i < SASS_OPERATION_LIMIT * 2; i++) {
            for (uint32_t reader = 0; reader <= UNIT_QUEUED; reader++) {
                const struct wait *wait = &waits[sm][i / 2][i % 2][reader];

                if (wait->count)
                    printf("wait %u %s%s %u %u %" PRIu64 " %" PRIu64 "\n", sm, wait->writer,
                           i % 2 ? ":P" : "", reader, wait->latency, wait->least, wait->count);
            }
        }
    }
}
