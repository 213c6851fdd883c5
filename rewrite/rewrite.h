/* The state that the parts of patch_apply share. */
#ifndef WARPGUARD_REWRITE_REWRITE_H
#define WARPGUARD_REWRITE_REWRITE_H

#include "image/cubin_meta.h"
#include "image/cubin_write.h"
#include "manifests/manifest.h"

struct rewrite {
    struct cubin cubin;
    struct cubin_meta *metas;
    struct cubin_draft draft;
};

/* A site's instruction, which now lies in its check. */
struct rewrite_move {
    uint32_t from;
    uint32_t to;
};

/* Makes a section's relocations and records follow `moves`, which are ordered by `from`. */
MUST_CHECK bool rewrite_follow_moves(struct rewrite *rewrite, uint32_t section,
                                     const struct rewrite_move *moves, size_t count,
                                     struct error *error);

/* Raises a section's register count to at least `registers`. */
MUST_CHECK bool rewrite_raise_registers(struct rewrite *rewrite, uint32_t section,
                                        uint32_t registers, struct error *error);

/* Gives a kernel its registers, stack and private parameter. Comes after all moves. */
MUST_CHECK bool rewrite_kernel(struct rewrite *rewrite, const struct manifest_kernel *kernel,
                               struct error *error);

#endif
