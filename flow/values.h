/* Where the words that a function works with come from: a forward analysis, done when asked. */
#ifndef WARPGUARD_FLOW_VALUES_H
#define WARPGUARD_FLOW_VALUES_H

#include "flow/state.h"

/* It remembers one function, so ask about each function's places together. */
struct flow_values {
    struct flow_program *program;
    struct error *error;
    uint32_t function;
    unsigned attempts; /* at solving it, each with more registers followed */
    struct state_shape shape;
    uint32_t *states; /* at the start of each block, once the function is solved */
};

/* NULL, with `error` set, or something for flow_values_free. Later failures set `error` too. */
MUST_CHECK struct flow_values *flow_values_new(struct flow_program *program, struct error *error);
void flow_values_free(struct flow_values *values);

/* What `location` holds in a thread that is about to run the instruction at `offset`. */
MUST_CHECK bool flow_value_before(struct flow_values *values, uint32_t function, uint32_t offset,
                                  struct flow_location location, struct flow_value *value);

static inline struct flow_location flow_register(uint32_t reg)
{
    return (struct flow_location){false, reg};
}

#endif
