/* Follows a register's value backwards, through copies and stack slots, within one function. */
#ifndef WARPGUARD_FLOW_TRACE_H
#define WARPGUARD_FLOW_TRACE_H

#include "flow/program.h"

enum {
    FLOW_MAX_ORIGINS = 16,
};

enum flow_origin_kind {
    FLOW_FROM_ENTRY,       /* register `value`, as the function was entered */
    FLOW_FROM_ENTRY_STACK, /* the stack at `value`, likewise */
    FLOW_FROM_CONSTANT,    /* `value` */
    FLOW_FROM_ADDRESS_LOW, /* half of the address of offset `value` in `section` */
    FLOW_FROM_ADDRESS_HIGH,
    FLOW_FROM_BANK, /* `bank` at `value` plus `index`, as loaded by the instruction at `offset` */
};

struct flow_origin {
    enum flow_origin_kind kind;
    int64_t value;
    uint32_t section;
    uint32_t bank;
    uint32_t index;
    uint32_t offset;
};

struct flow_origins {
    struct flow_origin items[FLOW_MAX_ORIGINS];
    size_t count;
    bool incomplete; /* on some path it is computed, or there were too many to list */
    /*
     * On some path it was reloaded from the stack, or a callee or an instruction of uncertain width
     * may have touched it. The origins then say what a correct run gives, not what every run gives.
     */
    bool through_memory;
};

static inline struct flow_location flow_register(uint32_t reg)
{
    return (struct flow_location){false, reg};
}

/* Where the value that `location` has just before the instruction at `offset` comes from. */
MUST_CHECK bool flow_trace(struct flow_program *program, uint32_t function, uint32_t offset,
                           struct flow_location location, struct flow_origins *origins,
                           struct error *error);

#endif
