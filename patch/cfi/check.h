/* The code that stands between a site and its transfer. docs/checks.md has it as listings. */
#ifndef WARPGUARD_PATCH_CFI_CHECK_H
#define WARPGUARD_PATCH_CFI_CHECK_H

#include "manifests/manifest.h"
#include "rewrite/assembler.h"
#include "sass/transfer.h"

/* The registers in which a check that has missed its set works. */
enum {
    REPORT_ADDRESS = REPORT_FIRST_REGISTER, /* a pair */
    REPORT_TARGET = REPORT_ADDRESS + 2,     /* from here, the four words of a violation record */
    REPORT_BLOCK = REPORT_TARGET + 2,
    REPORT_SITE_THREAD,
};

struct check {
    struct assembler *assembler;
    const struct manifest_site *site;
    const struct manifest_rewrite *rewrite;
    uint32_t site_number;                 /* in a violation record */
    const struct manifest_export *probes; /* `rewrite->probe_count` of them, or NULL */
    struct sass_transfer transfer;
    bool keyed; /* it is a return that is compared with the call path, or with its kernel's identity
                 */
    /* It may branch straight to a target that it has recognised, which is faster than the site's
     * own instruction. */
    bool direct;

    /* Labels. */
    uint32_t passed;
    uint32_t failed;
    uint32_t slow;   /* where a path is spilled or taken back */
    uint32_t resume; /* after a spill */
};

struct check check_of_site(const struct manifest *manifest, uint32_t site_id);
/* Before its first part is emitted. */
void check_start(struct check *check, struct assembler *out);

/*
 * A check has two parts: what runs every time, and what seldom runs. The first returns the new
 * offset of the site's own instruction, which ends it.
 */
uint32_t emit_usual_part(const struct check *check);
void emit_rare_part(const struct check *check);

/*
 * Goes to the target, or to `passed`, if it is in the site's set, and otherwise to `miss`. The
 * caller puts `passed` next.
 */
void emit_search(const struct check *check, uint32_t miss);

/* Whether the search branches before it compares. */
bool search_is_tree(const struct check *check);

/* Emits two ops that hold a target's offset and 0, or else are to hold its address's halves. */
void emit_with_target(const struct check *check, struct sass_op low, struct sass_op high,
                      const struct manifest_target *target);

/* Leaves for a target, in the stead of the site's own instruction. */
void emit_direct(const struct check *check, uint32_t condition,
                 const struct manifest_target *target);

static inline uint32_t path_register(const struct check *check, uint32_t which)
{
    return manifest_path_register(check->rewrite, which);
}

/* The bits of a path, or of an index, that tell apart the calls which extend a path. */
static inline uint32_t path_mask(const struct check *check)
{
    return (1U << check->rewrite->path_bits) - 1;
}

/* Adds a call to the path, and sets the check's predicate if that is now too long to keep. */
void emit_push(const struct check *check);
/* Takes the newest call off the path, and puts it back, if nothing has come between. */
void emit_pop(const struct check *check);
void emit_undo_pop(const struct check *check);
/* Empties a full path into the call's continuation. */
void emit_spill(const struct check *check);
/* Goes to `passed` with a spilled path taken back and its continuation in place, or else on. */
void emit_unspill(const struct check *check);

/*
 * Goes to `found` if the export table lets the site go to the pair at REPORT_TARGET. It works in
 * the report's other registers.
 */
void emit_probes(const struct check *check, uint32_t found);

/* Records a violation, then traps or, in diagnostic mode, goes to `passed`. */
void emit_report(const struct check *check);

/* Leaves in the path's state register the token of the record in the pair at `record`. */
void emit_token(const struct check *check, uint32_t record);

#endif
