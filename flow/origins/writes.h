/* Which write a read sees: static single assignment, built for a location when it is first read. */
#ifndef WARPGUARD_FLOW_ORIGINS_WRITES_H
#define WARPGUARD_FLOW_ORIGINS_WRITES_H

#include "flow/origins/tree.h"

/* A location is a register of any file, or one of these. */
enum {
    LOCATION_EPOCH = SASS_NUMBER_COUNT, /* written by whatever ends all shadows */
    LOCATION_FRAME,                     /* and by whatever may change any word of the frame */
    LOCATION_SLOT,                      /* plus the index of a word above R1 */

    WRITES_MAX_SLOTS = 1 << 13,
};

enum write_kind {
    WRITE_ENTRY,
    WRITE_JOIN, /* at the start of a block where different writes meet */
    WRITE_INSTRUCTION,
};

struct write {
    enum write_kind kind;
    uint32_t location;
    uint32_t time;
    uint32_t node; /* for flow/origins/nodes.h, or 0 */
};

struct writes {
    struct origin_context *context;
    const struct tree *tree;
    struct write *items;
    size_t count;
    bool frame_escapes; /* some other register gets an address in the frame */
    bool knows_spills;  /* and the compiler says which words it alone uses */

    struct history *histories; /* for each location */
    struct mention *mentions;
    size_t mention_count;
    struct change *changes;
    size_t change_count;
    uint32_t *marks;        /* for each block */
    struct flow_list times; /* room to work in */
    struct flow_list open;
};

/* The caller frees `writes`, after a failure too. */
MUST_CHECK bool writes_start(const struct tree *tree, struct writes *writes);
void writes_free(struct writes *writes);

/* The last write before `time`, whether its condition held or not. */
uint32_t write_before(struct writes *writes, uint32_t location, uint32_t time);

/* The location of the word `at` bytes into an access at R1 plus a constant, or FLOW_NONE. */
uint32_t write_slot(const struct writes *writes, const struct sass_access *access, uint32_t at);

/* Whether a slot is an ordinary object of the program's, which a pointer may reach. */
bool write_slot_is_object(const struct writes *writes, uint32_t slot);

/* The call that the instruction at `time` is, or NULL. */
const struct flow_site *write_call(const struct tree *tree, uint32_t time);

#endif
