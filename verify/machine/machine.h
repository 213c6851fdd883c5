/* Runs a check on symbolic values, along every path that it can take. */
#ifndef WARPGUARD_VERIFY_MACHINE_MACHINE_H
#define WARPGUARD_VERIFY_MACHINE_MACHINE_H

#include "verify/machine/facts.h"
#include "verify/machine/schedule.h"

/* How far a path has got with writing the violation record. */
enum record_stage {
    RECORD_UNTOUCHED,
    RECORD_READ,
    RECORD_STORED,
    RECORD_FENCED,
    RECORD_DELIVERED,
};

struct machine_state {
    size_t line;
    size_t steps;
    uint32_t facts;
    uint32_t refuted;            /* a second list of facts: the whole conditions that were false */
    uint32_t next_index;         /* of an indexed branch: the lower values have had their paths */
    term registers[SASS_RZ + 1]; /* NO_TERM where the check has not written */
    term predicates[SASS_PT + 1];
    term stack[CHECK_STACK_BYTES / 4]; /* the check's own frame */
    enum record_stage record_stage;
    term record[4];
    struct schedule schedule;
};

struct machine;

/* Judges a path that has made the site's transfer, or reached a trap. Returns the fault, or NULL.
 */
typedef const char *machine_judge(struct machine *machine, const struct machine_state *state,
                                  bool trapped);

struct machine {
    struct verifier *verifier;
    const struct listing *listing;
    struct terms terms;
    struct facts facts;
    struct machine_state *pending;
    size_t pending_count;
    size_t pending_capacity;
    uint64_t steps;
    /* Whether a branch or a call may leave for the place in the program that it names. */
    bool (*may_leave)(struct machine *machine, const struct machine_state *state,
                      const struct listing_line *line);
    /* NULL, or whether a load reads the one table that no kernel can write. */
    bool (*may_read)(struct machine *machine, const struct machine_state *state,
                     const struct sass_op *op);
    void *context; /* the judges' */
};

MUST_CHECK bool machine_start(struct machine *machine, struct verifier *verifier,
                              const struct listing *listing);
void machine_free(struct machine *machine);
MUST_CHECK bool machine_explore(struct machine *machine, machine_judge *judge);

term machine_register(struct machine *machine, const struct machine_state *state, uint32_t reg);
term machine_predicate(struct machine *machine, const struct machine_state *state,
                       uint32_t predicate);
/* The constant or address that a value is known to equal on this path, or NO_TERM. */
term machine_known(const struct machine *machine, const struct machine_state *state, term value);
/* The word at an offset in the private parameter. */
term machine_private_word(struct machine *machine, size_t field);
term machine_record_is_absent(struct machine *machine);
term machine_record_is_empty(struct machine *machine);

/* Carries out an op that is not a branch or a trap. Returns the fault, or NULL. */
const char *machine_execute(struct machine *machine, struct machine_state *state,
                            const struct listing_line *line);

#endif
