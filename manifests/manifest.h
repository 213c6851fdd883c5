/* A manifest states what was found in one cubin and what was done about each site. */
#ifndef WARPGUARD_MANIFESTS_MANIFEST_H
#define WARPGUARD_MANIFESTS_MANIFEST_H

#include "common/digest.h"
#include "common/policy.h"

enum {
    MANIFEST_FORMAT_VERSION = 1,
    MANIFEST_WINDOW_BYTES = 16,
};

/* Stands for "no register" and "no predicate". */
#define MANIFEST_NONE UINT32_MAX

/* How a site was rewritten. */
enum rewrite_form {
    FORM_NONE,
    FORM_SET,   /* the target is compared with the site's set */
    FORM_PATH,  /* a call adds to the call path, or a return is compared with it */
    FORM_CHAIN, /* the same, and a full path is spilled under a keyed token */
    FORM_COUNT,
};

enum precision {
    PRECISION_NONE, /* not a protected return */
    PRECISION_EXACT,
    PRECISION_SET,
    PRECISION_COUNT,
};

/* Where a site's targets come from. */
enum provenance {
    PROVENANCE_NONE,
    PROVENANCE_CALL_SITES,
    PROVENANCE_BRANCH_RECORD,
    PROVENANCE_CALL_TABLE,
    PROVENANCE_ADDRESS_TAKEN,
    PROVENANCE_PROTOTYPE,
    PROVENANCE_DATA_FLOW,
    PROVENANCE_REVIEWED,
    PROVENANCE_COUNT,
};

extern const char *const rewrite_form_names[FORM_COUNT];
extern const char *const precision_names[PRECISION_COUNT];
extern const char *const provenance_names[PROVENANCE_COUNT];

struct manifest_target {
    uint32_t section; /* index in the ELF section table */
    uint32_t offset;
    uint32_t path_index; /* of a return's call site; 0 without a call path */
    char *function;      /* of an indirect call's target, for reviewers; otherwise NULL */
};

/* A site's id is its index in the manifest. */
struct manifest_site {
    enum site_class site_class;
    enum outcome outcome;
    char *function;
    char *source; /* "file:line", or NULL */
    char *reason; /* why it is a gap, a fixed edge or inexact; otherwise NULL */
    uint32_t section;
    uint32_t offset;
    uint8_t window[MANIFEST_WINDOW_BYTES]; /* the original instruction */

    enum precision precision;
    enum provenance provenance;
    struct manifest_target *targets;
    size_t target_count;

    enum rewrite_form form;
    uint32_t predicate;     /* the one that the check computes in */
    bool predicate_saved;   /* it is live, so the check restores it */
    uint32_t scratch;       /* a register that the check computes in */
    bool scratch_saved;     /* it is the program's, so the check restores it */
    uint32_t path_register; /* first of the registers reserved for the call path */
    uint32_t path_bits;
    uint32_t path_index;     /* what a call adds to the path */
    uint32_t spill_bits;     /* a call spills a path that has outgrown this many bits */
    uint32_t link_register;  /* the pair in which a spilling call passes its continuation */
    uint32_t private_offset; /* of the private parameter, or MANIFEST_NONE */
};

/* A kernel that can reach a check. */
struct manifest_kernel {
    char *name;
    uint32_t section;
    uint32_t param_count;
    uint32_t param_bytes;
    uint32_t private_offset; /* or MANIFEST_NONE */
    uint32_t registers;
    uint32_t added_registers;
    uint32_t added_stack_bytes;
};

struct manifest {
    uint32_t patcher_version;
    struct digest module_digest;
    uint32_t sm; /* 90 for both sm_90 and sm_90a */
    enum profile profile;
    bool relocatable;           /* not linked yet: reported, but never patched */
    uint64_t direct_call_count; /* all of them; `sites` lists only those that were rewritten */
    struct manifest_site *sites;
    size_t site_count;
    struct manifest_kernel *kernels;
    size_t kernel_count;
};

struct manifest_totals {
    uint64_t sites[SITE_CLASS_COUNT][OUTCOME_COUNT];
    uint64_t gaps;
    uint64_t precision[PRECISION_COUNT]; /* of protected returns */
};

void manifest_free(struct manifest *manifest);

/* Adds the manifest's sites to `totals`. */
void manifest_count(const struct manifest *manifest, struct manifest_totals *totals);

/* Append the JSON form (manifests/schema.json) and the encoded roster (common/roster.h). */
MUST_CHECK bool manifest_to_json(const struct manifest *manifest, bool indented, struct buffer *out,
                                 struct error *error);
MUST_CHECK bool manifest_to_roster(const struct manifest *manifest, struct buffer *out,
                                   struct error *error);

/* An error names the line or the field. On failure there is nothing to free. */
MUST_CHECK bool manifest_from_json(struct bytes json, struct manifest *manifest,
                                   struct error *error);

#endif
