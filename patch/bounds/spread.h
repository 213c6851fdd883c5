/* The pass that spreads a function's tests among its instructions. */
#ifndef WARPGUARD_PATCH_BOUNDS_SPREAD_H
#define WARPGUARD_PATCH_BOUNDS_SPREAD_H

#include "patch/bounds/planner.h"

enum {
    /* In instructions: how far ahead a test may take a predicate, and how far it may join one. */
    SPREAD_LEAD = 24,
    SPREAD_REACH = 96,
    SPREAD_MOST_FLIGHTS = 8,
};

/* A test that has been started, and has ops left. */
struct flight {
    struct planned_access *access;
    struct op_listing listing;
    struct sass_set temporaries;
    uint32_t issued;
    uint32_t ready;        /* when its next op may use the last one's result */
    uint32_t finish_by;    /* the last instruction before which its ops may come */
    struct flow_wait wait; /* for that op's operands, at the current instruction */
};

/* A predicate, and the tests that it gathers. Times are of the spreader's clock. */
struct verdict {
    uint32_t free_from; /* an offset */
    bool is_open;       /* to further tests, until its first branch */
    uint32_t member_count;
    struct planned_access *first;
    struct planned_access *last;
    struct sass_op last_written;
    struct sass_op last_promised;
    uint32_t written; /* or 0 */
    uint32_t promised;
};

/* What the pass needs of one of the program's instructions. */
struct spread_slot {
    struct sass_set writes;
    uint8_t stall;
    bool is_anchor; /* ops may go before it */
    bool is_wall;   /* no test may be under way across it */
};

struct spreader {
    struct planner *planner;
    struct assembler lister;
    struct spread_slot *slots; /* of the function. A stall of 0 marks one that is not filled yet */

    uint32_t offset;
    uint32_t clock;
    uint32_t arrival; /* when the instruction at `offset` would have started */

    size_t next;             /* the first access whose test has not been started or passed */
    struct flight candidate; /* that access, once it has been looked at */
    uint32_t earliest;       /* where it may start */
    uint32_t floor;          /* below which none may */
    size_t next_capture;

    struct flight flights[SPREAD_MOST_FLIGHTS];
    size_t flight_count;
    struct verdict verdicts[SASS_PT];
    struct sass_set temporaries;
};

/* A group of stores keeps its verdict to itself. */
static inline bool may_share_verdict(const struct planned_access *planned)
{
    return !planned->check.has_followers;
}

/* Without a branch on any lane, the lanes vote first. */
static inline uint32_t branch_cycles(const struct sass_arch *arch)
{
    return SASS_BRANCH_STALL +
           (sass_op_exists(arch, &op_plain(OP_BRANCH_ANY)) ? 0U : arch->condition_latency);
}

/* stretch.c. It visits each instruction that a test's ops may precede. */
typedef bool anchor_visitor(struct spreader *spreader);
MUST_CHECK bool visit_stretches(struct planner *planner, anchor_visitor *visit);

/* The rest look ahead from the spreader's offset. */
/* Whether `candidate` is a test that may start here. */
bool next_candidate(struct spreader *spreader);
uint32_t cycles_until(const struct spreader *spreader, uint32_t offset);
/* Of the instruction itself, with a guess at its waits. */
uint32_t likely_duration(const struct spreader *spreader);
/* The last anchor, up to `until`, at which a spare register would keep its value; or FLOW_NONE. */
uint32_t spare_until(const struct spreader *spreader, uint32_t number, uint32_t until);
/* Each gives MANIFEST_NONE, or else lowers `until` to where its result is needed again. */
uint32_t find_temporary(struct spreader *spreader, uint32_t words, uint32_t *until);
uint32_t find_chain(struct spreader *spreader, uint32_t verdict, uint32_t *until);

#endif
