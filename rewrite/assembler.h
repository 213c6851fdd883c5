/* Collects ops, gives them the stalls and scoreboards that they need, and resolves branches. */
#ifndef WARPGUARD_REWRITE_ASSEMBLER_H
#define WARPGUARD_REWRITE_ASSEMBLER_H

#include "sass/build.h"

enum address_part {
    ADDRESS_LOW,
    ADDRESS_HIGH,
    ADDRESS_WHOLE,
};

/* An instruction in which the driver puts a code address, or half of one. */
struct assembler_address {
    uint32_t at;
    enum address_part part;
    uint32_t section;
    uint32_t offset;
};

struct assembler_branch {
    uint32_t at;
    uint32_t label;
    uint32_t least_index; /* what an indexed branch takes off the label */
};

/* An instruction that names a place of the program's own code, by its offset in the original. */
struct assembler_exit {
    uint32_t at;
    uint32_t place;
};

/* The cycles from which an op of the integer unit may read a result, and from which any may. */
struct assembler_result {
    uint32_t early;
    uint32_t late;
    bool of_pairs; /* then `early` is for another comparison of pairs */
};

struct op_listing {
    struct sass_op ops[12];
    size_t count; /* those that do not fit are dropped */
};

/* After a failure every call does nothing, and assembler_finish reports it. */
struct assembler {
    const struct sass_arch *arch;
    struct buffer *code;        /* the section, which it extends */
    struct op_listing *listing; /* if this is set, ops are only added to it */
    struct error *error;
    bool failed;

    uint32_t *labels;
    size_t label_count;
    struct assembler_branch *branches;
    size_t branch_count;
    struct assembler_address *addresses;
    size_t address_count;
    struct assembler_exit *exits;
    size_t exit_count;

    /* The schedule of the current straight line of code. */
    bool can_stall; /* the last instruction belongs to it */
    uint32_t cycle;
    uint32_t settled; /* when every result so far is ready */
    struct assembler_result registers[SASS_RZ + 1];
    struct assembler_result predicates[SASS_PT + 1];
    uint8_t busy_until[SASS_RZ + 1]; /* scoreboards to wait for before touching a register */
    uint8_t busy;
    uint8_t must_wait;
    bool late_predicates; /* the last op writes one under a scoreboard */

    /* What inline code must know of the program's own schedule. */
    uint32_t waits_from; /* when a scoreboard that the last copied instruction set will show */
    uint32_t anchor_start;
};

void assembler_start(struct assembler *assembler, const struct sass_arch *arch, struct buffer *code,
                     struct error *error);
MUST_CHECK bool assembler_finish(struct assembler *assembler);
void assembler_free(struct assembler *assembler);

/* The offset of the next instruction. */
uint32_t assembler_offset(const struct assembler *assembler);

void emit(struct assembler *assembler, struct sass_op op);
/* Has the driver put the address of a place in the code into the op that was just emitted. */
void relocate_last(struct assembler *assembler, enum address_part part, uint32_t section,
                   uint32_t offset);
/* Emits a transfer of the program's own, once all results are ready, and returns its offset. */
uint32_t emit_moved(struct assembler *assembler, struct sass_insn insn, uint32_t from);

/* Emits an instruction with the schedule that it has, once nothing of ours is under way. */
uint32_t emit_copy(struct assembler *assembler, struct sass_insn insn);
/* Has the layout aim the instruction that was just emitted at wherever an old place ends up. */
void follow_last(struct assembler *assembler, uint32_t place);
/* An op that is to lie at `offset`, outside any schedule. */
struct sass_insn assemble_one(const struct sass_arch *arch, struct sass_op op, uint32_t offset,
                              uint32_t stall);

uint32_t new_label(struct assembler *assembler);
void emit_label(struct assembler *assembler, uint32_t label);
void emit_branch(struct assembler *assembler, uint32_t condition, uint32_t label);
/* Takes all running lanes there if any has `predicate`. It may overwrite `vote` with that. */
void emit_branch_if_any(struct assembler *assembler, uint32_t predicate, uint32_t vote,
                        uint32_t label);
/* Puts the label's offset in the section into a register. */
void emit_label_offset(struct assembler *assembler, uint32_t reg, uint32_t label);
/* 64-bit sums, which overwrite the predicate `carry`. */
void emit_add_pairs(struct assembler *assembler, uint32_t to, uint32_t pair, uint32_t low,
                    uint32_t high, uint32_t carry);
void emit_add_to_pair(struct assembler *assembler, uint32_t to, uint32_t pair, int32_t number,
                      uint32_t carry);
/* Branches as far beyond the label as the pair's value lies beyond `least_index`. */
void emit_indexed_branch(struct assembler *assembler, uint32_t condition, uint32_t pair,
                         uint32_t label, uint32_t least_index);
/* Emits a branch or a call into the program's code, with at least the stall of `replaced`. */
void emit_exit(struct assembler *assembler, struct sass_op op, struct sass_insn replaced);

/* Makes the next instruction wait for every load and store that the program has under way. */
void emit_wait_for_all(struct assembler *assembler);
/* Inline code for an instruction of the program comes next. */
void assembler_approach(struct assembler *assembler);
/* Has the next op wait for these, and until this long after the anchor would have started. */
void emit_await(struct assembler *assembler, uint32_t scoreboards, uint32_t cycles);
/*
 * Lets the program go on while results so far are under way. For `cycles` its instructions must not
 * name them or be transfers, and a branch of ours must lead to a pause.
 */
void leave_running_for(struct assembler *assembler, uint32_t cycles);

static inline void leave_running(struct assembler *assembler)
{
    leave_running_for(assembler, SASS_LONGEST_LATENCY);
}

/* Lets at least this many cycles pass, for results of the program's own. */
void emit_pause(struct assembler *assembler, uint32_t cycles);

#endif
