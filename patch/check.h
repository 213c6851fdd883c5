/* The code that stands between a site and its transfer. docs/checks.md has it as listings. */
#ifndef WARPGUARD_PATCH_CHECK_H
#define WARPGUARD_PATCH_CHECK_H

#include "manifests/manifest.h"
#include "patch/assembler.h"
#include "sass/transfer.h"

struct check {
    struct assembler *assembler;
    const struct manifest_site *site;
    const struct manifest_rewrite *rewrite;
    uint32_t site_id;
    struct sass_transfer transfer;

    /* Labels. */
    uint32_t passed;
    uint32_t failed;
};

/* Emits the site's whole check, and returns the new offset of the site's own instruction. */
uint32_t emit_check(struct assembler *out, const struct manifest_site *site, uint32_t site_id);

/* Falls through or goes to `passed` if the target is in the site's set, and otherwise to `miss`. */
void emit_search(const struct check *check, uint32_t miss);

/* Emits two ops that hold a target's offset and 0, or else are to hold its address's halves. */
void emit_with_target(const struct check *check, struct sass_op low, struct sass_op high,
                      const struct manifest_target *target);

/* Whether the search branches on the target before it compares. */
bool search_is_tree(const struct check *check);

/* Records a violation, then traps or, in diagnostic mode, goes to `passed`. */
void emit_report(const struct check *check);

/* Leaves in the path's state register the token of the record in the pair at `record`. */
void emit_token(const struct check *check, uint32_t record);

#endif
