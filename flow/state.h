/* The values of one function's registers and stack slots at one place, and what changes them. */
#ifndef WARPGUARD_FLOW_STATE_H
#define WARPGUARD_FLOW_STATE_H

#include "flow/program.h"
#include "flow/value.h"

enum {
    STATE_MAX_SLOTS = 1024, /* words of the stack that are followed */
    STATE_MAX_CELLS = SASS_P0 + STATE_MAX_SLOTS,
};

/* In a cell: it still holds what it did when the function was entered. */
#define VALUE_ON_ENTRY UINT32_MAX

/*
 * A state is a row of values. It has a cell for each register that is followed and that the
 * function may write, and then one for each word of the stack that it stores to, in the order in
 * which those are found.
 */
struct state_shape {
    const struct flow_program *program;
    const struct flow_function *function;
    struct sass_set followed;
    struct value_pool pool;
    uint32_t cell_count;
    uint32_t register_count;
    uint32_t slot_count;
    bool lost_slots;                   /* one was stored to after the cells had run out */
    uint16_t cell_of[SASS_P0];         /* or STATE_MAX_CELLS */
    uint64_t names[STATE_MAX_CELLS];   /* a register, or a frame << 32 | an offset in it */
    uint16_t by_name[STATE_MAX_SLOTS]; /* the slots' cells, in the order of their names */
};

MUST_CHECK bool state_shape_start(struct state_shape *shape, const struct flow_program *program,
                                  uint32_t function, const struct sass_set *followed,
                                  struct error *error);

/* Returns whether `state` has changed. */
bool state_join(struct state_shape *shape, uint32_t *state, const uint32_t *other);

uint32_t state_read(struct state_shape *shape, const uint32_t *state,
                    struct flow_location location);

/*
 * Runs the instructions from `start` to `end`, all in one block. With `selected`, it keeps to the
 * threads in which the instruction at `end` will run.
 */
void state_run(struct state_shape *shape, uint32_t *state, uint32_t start, uint32_t end,
               bool selected);

/* Passes over a call. */
void state_call(struct state_shape *shape, uint32_t *state, const struct flow_site *call);

#endif
