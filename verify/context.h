/* What the parts of the verifier share. verify.c says what each part establishes. */
#ifndef WARPGUARD_VERIFY_CONTEXT_H
#define WARPGUARD_VERIFY_CONTEXT_H

#include "flow/program.h"
#include "manifests/manifest.h"

#define reject(verifier, ...) error_set((verifier)->error, REASON_VERIFY_FAILED, __VA_ARGS__)

/* What the patch may do to one section. */
struct allowance {
    bool has_checks;
    uint32_t registers; /* the count that it must declare, or 0 for the original's */
    const struct manifest_kernel *kernel;
};

struct verifier {
    const struct manifest *manifest;
    struct flow_program program; /* of the original */
    struct cubin patched;
    struct error *error;

    const struct manifest_site **claims; /* for each site of the program; NULL if unlisted */
    uint32_t *moved_to;                  /* likewise: its instruction's new offset, or 0 */
    uint32_t *unspilled_bits;     /* for each function: the most that calls which never spill add */
    struct allowance *allowances; /* for each section of the original */
};

MUST_CHECK bool verify_sites(struct verifier *verifier);
MUST_CHECK bool verify_paths(struct verifier *verifier);
MUST_CHECK bool verify_kernels(struct verifier *verifier);
MUST_CHECK bool verify_container(struct verifier *verifier);
MUST_CHECK bool verify_code(struct verifier *verifier, const struct flow_unit *unit);
MUST_CHECK bool verify_metadata(struct verifier *verifier);

/* The site's contract; manifest_no_rewrite if it is unlisted. */
const struct manifest_rewrite *verify_rewrite_of(const struct verifier *verifier, size_t site);

/* Where the instruction at a place of the original lies in the patched section. */
uint64_t verify_new_offset(const struct verifier *verifier, uint32_t section, uint64_t offset);

/* How many of the original's sections keep their index: all but the Mercury ones at the end. */
size_t verify_kept_sections(const struct verifier *verifier);

#endif
