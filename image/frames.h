/* The entries of .debug_frame, which tell a debugger how to unwind each function. */
#ifndef WARPGUARD_IMAGE_FRAMES_H
#define WARPGUARD_IMAGE_FRAMES_H

#include "image/debug_read.h"

enum {
    FRAME_SIZE_AT = 8, /* after the field that holds its start */
    FRAME_RULES_AT = 16,
};

/* A function's entry. Zeroed, it stands before the section's first. */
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

/* Each is false at the end. An entry with a rule that is not understood is passed over. */
bool frames_next(const struct cubin *cubin, uint32_t section, struct frame *frame);
bool frames_next_advance(const struct frame *frame, struct frame_advance *advance);

#endif
