/*
 * The facts about an unmodified cubin's control flow: its functions, its sites, and the evidence
 * for each site's targets. Nothing here decides policy or changes code, so the patcher and the
 * verifier can both build on it, each from the original bytes.
 */
#ifndef WARPGUARD_FLOW_PROGRAM_H
#define WARPGUARD_FLOW_PROGRAM_H

#include "image/cubin_meta.h"
#include "manifests/manifest.h"
#include "sass/transfer.h"

#define FLOW_NONE UINT32_MAX

enum {
    FLOW_MAX_CODE_BYTES = 1 << 28, /* in one section */
    FLOW_MAX_SITES = 1 << 21,      /* direct calls included */
    FLOW_MAX_TARGETS = 1 << 22,    /* summed over all sites */
    FLOW_MAX_NAME_BYTES = 1 << 29, /* of each site's function and callees, likewise */

    /* Work that is not linear by nature. See docs/robustness.md. */
    FLOW_MAX_STEPS = 1 << 28,     /* spent on following values and matching prototypes */
    FLOW_MAX_STEPS_PER_INSN = 16, /* allowed on top of those */
    FLOW_MAX_REACH =
        1 << 28, /* functions, sites and callees, summed over the kernels that reach them */
};

struct flow_list {
    uint32_t *items;
    size_t count;
};

struct flow_location {
    bool on_stack;
    int64_t where; /* a register, or a distance from the stack pointer */
};

/* A branch within a function. */
struct flow_edge {
    uint32_t to;
    uint32_t from;
};

/* A code section. All offsets count bytes from its start. */
struct flow_unit {
    uint32_t section;
    struct bytes code;
    const struct cubin_meta *meta;
    uint32_t first_function;
    uint32_t function_count;
    uint32_t first_site;
    uint32_t site_count;
    struct flow_edge *edges; /* by `to` */
    size_t edge_count;

    /* Units that calls connect share a component, named by one of them. */
    uint32_t component;
    const char *opaque;       /* why it cannot be analysed, or NULL */
    bool has_stack;           /* R1 is a stack pointer throughout */
    uint8_t synchronisation;  /* the SASS_SYNC_* that it has */
    uint8_t *live_predicates; /* before each instruction; NULL in a unit without sites */
};

struct flow_function {
    const char *name;
    uint32_t unit;
    uint32_t start;
    uint32_t end;
    uint32_t first_site;
    uint32_t site_count;
    struct flow_list callers; /* sites, in order */

    bool is_kernel;
    bool is_helper;     /* the compiler's own, such as a division's slow path */
    bool address_taken; /* for a kernel: the device can launch it */
    uint64_t writes[4]; /* registers that it or anything it calls may write */
};

/* A call, a return, an indirect branch, or (as SITE_MODULE) an instruction not understood. */
struct flow_site {
    enum site_class site_class;
    uint32_t function;
    uint32_t offset;
    struct sass_transfer transfer;

    const char *gap; /* why it cannot be checked, or NULL */
    bool external;   /* a call that is meant only for the driver's own code, such as printf */
    bool fixed;      /* an external call whose target no memory bug can change */
    struct flow_list driver_symbols; /* in order: what an indirect external call is meant for */
    enum provenance provenance;
    struct flow_list targets; /* in order: functions for a call, offsets for an indirect branch */

    /* Of a return. */
    struct flow_location link; /* where the continuation arrives */
    bool through_memory;       /* or it cannot be shown to stay in registers */
    bool carries_pair;         /* both halves arrive in `link` and reach the return unchanged */
};

struct flow_program {
    struct cubin cubin;
    struct cubin_meta *metas;
    const struct sass_arch *arch; /* NULL if unknown, and then there are no units */
    struct flow_unit *units;
    size_t unit_count;
    uint32_t *unit_of_section; /* FLOW_NONE for a section without code */
    struct flow_function *functions;
    size_t function_count;
    struct flow_site *sites; /* by section and offset */
    size_t site_count;
    size_t target_count;
    uint64_t steps_left;
    uint32_t *worklist; /* room for flow_call_depths, which therefore cannot fail */
};

/* A place in the code. In section 0, `offset` is the symbol of one of the driver's functions. */
struct flow_place {
    uint32_t section;
    uint32_t offset;
};

/* `cubin` must outlive the program. On failure there is nothing to close. */
MUST_CHECK bool flow_open(struct bytes cubin, struct flow_program *program, struct error *error);
void flow_close(struct flow_program *program);

/* Where a site may go: for a return, after each call that can reach its function. */
size_t flow_target_count(const struct flow_program *program, const struct flow_site *site);
struct flow_place flow_target(const struct flow_program *program, const struct flow_site *site,
                              size_t index);

/* The predicates whose values may still be read once the site's transfer has been taken. */
uint8_t flow_live_predicates(const struct flow_program *program, const struct flow_site *site);

/* Each returns FLOW_NONE if there is none. */
uint32_t flow_function_at(const struct flow_program *program, struct flow_place entry);
uint32_t flow_site_at(const struct flow_program *program, struct flow_place place);

static inline struct flow_unit *flow_unit_of(const struct flow_program *program,
                                             const struct flow_site *site)
{
    return &program->units[program->functions[site->function].unit];
}

static inline struct sass_insn flow_insn(const struct flow_unit *unit, uint32_t offset)
{
    return sass_load(unit->code.data + offset);
}

static inline bool flow_is_call(const struct flow_site *site)
{
    return site->site_class == SITE_DIRECT_CALL || site->site_class == SITE_INDIRECT_CALL;
}

MUST_CHECK bool flow_list_add(struct flow_list *list, uint32_t item, struct error *error);

/* Disjoint sets over an array in which each element starts as its own index. */
uint32_t flow_set_find(uint32_t *parents, uint32_t element);
void flow_set_join(uint32_t *parents, uint32_t left, uint32_t right);
MUST_CHECK uint32_t *flow_sets_new(size_t count, struct error *error);

#endif
