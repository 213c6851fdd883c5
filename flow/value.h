/* What a word may hold: the places that it can have come from, and how far it has moved since. */
#ifndef WARPGUARD_FLOW_VALUE_H
#define WARPGUARD_FLOW_VALUE_H

#include "common/bytes.h"

enum {
    FLOW_MAX_ORIGINS = 16,
};

enum flow_origin_kind {
    FLOW_FROM_CONSTANT,    /* the number `place` */
    FLOW_FROM_SPECIAL,     /* special register `place`, such as the window of shared memory */
    FLOW_FROM_ENTRY,       /* register `place`, as the function was entered */
    FLOW_FROM_ENTRY_STACK, /* the word `place` bytes from the stack pointer, likewise */
    FLOW_FROM_STACK, /* the stack pointer on entry, or as computed at the offset `place` - 1 */
    FLOW_FROM_ADDRESS_LOW, /* half of the address of offset `place` in section `space` */
    FLOW_FROM_ADDRESS_HIGH,
    FLOW_FROM_BANK,         /* slot `place` of constant bank `space`; parameters are in bank 0 */
    FLOW_FROM_INDEXED_BANK, /* some slot of bank `space` */
    FLOW_FROM_UNFOLLOWED,   /* register `place`, which had no cell; no answer has this kind */
    FLOW_FROM_MEMORY,       /* a load from the sass_space `space`, other than of a stack slot */
};

enum flow_motion {
    FLOW_UNMOVED,
    FLOW_MOVED,  /* by adding `offset` */
    FLOW_VARIES, /* by adding something that is not known */
};

struct flow_origin {
    enum flow_origin_kind kind;
    uint32_t space;
    uint32_t place;
    enum flow_motion motion;
    uint32_t offset;
};

enum {
    FLOW_COMPUTED = 1 << 0, /* on some path it has no origin, or it has too many to list */
    /*
     * On some path it was reloaded from the stack, or a callee or an unknown instruction may have
     * touched it. Its origins are then a guess at what a correct run gives, and prove nothing.
     */
    FLOW_DOUBTFUL = 1 << 1,
    FLOW_CROWDED = 1 << 2, /* its origins were dropped, and it takes no new ones */
    FLOW_UNSEEN = 1 << 3,  /* it depends on code, or a register, that was not looked at */
};

/* With no origin and no flag, no run gets here. */
struct flow_value {
    uint32_t flags;
    uint32_t count;
    struct flow_origin origins[FLOW_MAX_ORIGINS]; /* in order */
};

/* Whether every run finds one of its origins there, unchanged. */
bool flow_value_is_copied(const struct flow_value *value);

/* Values are stored once each, so that a state is a row of numbers. */
enum {
    VALUE_NOTHING,
    VALUE_COMPUTED,
    VALUE_UNSEEN,
};

/* After a failure every call gives VALUE_COMPUTED, and `error` says why. */
struct value_pool {
    struct buffer words;
    uint32_t *starts; /* of each value in `words` */
    size_t count;
    uint32_t *slots; /* a hash table of numbers, plus 1 */
    size_t slot_count;
    struct value_meeting *meetings; /* recent results of value_join */
    struct error *error;
    bool failed;
};

MUST_CHECK bool value_pool_start(struct value_pool *pool, struct error *error);
void value_pool_free(struct value_pool *pool);

/* Its origins end at `count`. It is valid until the next value is made. */
const struct flow_value *value_read(const struct value_pool *pool, uint32_t number);

uint32_t value_from(struct value_pool *pool, enum flow_origin_kind kind, uint32_t space,
                    uint32_t place);
uint32_t value_flagged(struct value_pool *pool, uint32_t number, uint32_t flags);
/* One or the other. */
uint32_t value_join(struct value_pool *pool, uint32_t left, uint32_t right);
/* Their sum. It keeps the origins of whichever can be a pointer. */
uint32_t value_add(struct value_pool *pool, uint32_t left, uint32_t right);
uint32_t value_scale(struct value_pool *pool, uint32_t number, uint32_t factor);

#endif
