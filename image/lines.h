/*
 * The programs of a cubin's line tables, step by step. libdw gives only their sorted rows, which is
 * not enough to write one again: NVIDIA names an inlined call by its row's place in the sequence.
 */
#ifndef WARPGUARD_IMAGE_LINES_H
#define WARPGUARD_IMAGE_LINES_H

#include "image/debug_read.h"

enum {
    LINES_LENGTH_BYTES = 4, /* with which a unit begins */
    LINES_ADDRESS_AT = 3,   /* in the instruction with which a sequence begins */
    LINES_OPENING_BYTES = LINES_ADDRESS_AT + 8,
};

/* The rows for one run of code. Zeroed, it stands before a table's first. */
struct line_sequence {
    size_t unit; /* where its unit begins in the table */
    size_t unit_end;
    struct bytes header; /* the unit's, after its length */
    size_t position;     /* where it begins itself */
    struct bytes program;
    struct debug_address start;
    uint64_t end;
};

/* An instruction, less what it does to the address. Zeroed, it stands before a sequence's first. */
struct line_step {
    uint8_t opcode;
    struct bytes operands;
    bool adds_row;
    uint64_t distance; /* of the address, afterwards, from the sequence's start */
    size_t next;
};

/* Whether it is the table of source lines or of PTX lines, and can be read to its end. */
bool lines_is_table(const struct cubin *cubin, uint32_t section);

/* Each is false at the end, and at what cannot be read. */
bool lines_next_sequence(const struct cubin *cubin, uint32_t section,
                         struct line_sequence *sequence);
bool lines_next_step(const struct line_sequence *sequence, struct line_step *step);

#endif
