/* The entries of .debug_frame, which tell a debugger how to unwind each function. */
#ifndef WARPGUARD_IMAGE_FRAMES_H
#define WARPGUARD_IMAGE_FRAMES_H

#include "image/debug_read.h"

/* Where other fields lie from the one that holds a frame's start. */
enum {
    FRAME_POINTER_BEFORE = 8, /* to its common part */
    FRAME_SIZE_AT = 8,
    FRAME_RULES_AT = 16,
};

/*
 * A function's entry, together with the common one before it. The compiler gives each its own, and
 * the linker can leave the pointer to it stale. Zeroed, it stands before the section's first.
 */
struct frame {
    size_t position;
    struct bytes entry;
    size_t start_at; /* in the entry */
    struct debug_address start;
    uint64_t end;
    uint32_t step_bytes; /* the unit of its advances */
};

/* A 32-bit field that leads to the place from which new rules hold. Zeroed, it precedes all. */
struct frame_advance {
    size_t at;         /* in the entry */
    uint32_t distance; /* of that place from the start. The compiler lets it wrap round */
};

/* Whether it is .debug_frame, and can be read to its end. */
bool frames_is_table(const struct cubin *cubin, uint32_t section);

/* Each is false at the end. An entry of another shape, or with an unknown rule, is passed over. */
bool frames_next(const struct cubin *cubin, uint32_t section, struct frame *frame);
bool frames_next_advance(const struct frame *frame, struct frame_advance *advance);

#endif
