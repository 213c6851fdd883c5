/*
 * The code that PTX becomes depends on the GPU and on the caller's JIT options. A PTX job is the
 * text with both in a comment line before it, and its SHA-256 is the module's digest:
 *
 *     // warpguard-ptx-job 1 sm_90 0=32 7=3
 *
 * gives the format's version, the GPU, and each CUjit_option with its value, in ascending order.
 * If a fatbin holds the text with compiler flags that shape the code, the version is 2 and they
 * follow:
 *
 *     // warpguard-ptx-job 2 sm_90 0=32 --opt-level=2 --fmad=false
 */
#ifndef WARPGUARD_IMAGE_PTX_H
#define WARPGUARD_IMAGE_PTX_H

#include "common/digest.h"
#include "image/ptx_flags.h"
#include "image/size.h"

enum {
    PTX_OPTION_COUNT = 36, /* CU_JIT_NUM_OPTIONS of CUDA 13.5 */
};

struct ptx_options {
    bool is_set[PTX_OPTION_COUNT];
    uint32_t values[PTX_OPTION_COUNT];
};

struct ptx_job {
    uint32_t gpu_sm;
    struct ptx_options options;
    struct ptx_flags flags;
    struct bytes text; /* without a NUL */
};

/* False unless the text opens as PTX must: `.version`, then `.target`. */
MUST_CHECK bool ptx_read_target(struct bytes text, struct image_target *target);

/* Of text that ptx_read_target() accepts. */
uint32_t ptx_major_version(struct bytes text);
/* Finds the next kernel that the text defines, and moves on to its body. */
MUST_CHECK bool ptx_next_kernel(struct bytes *text, struct bytes *name);

/* Whether a CUjit_option is a number that shapes the code, and so belongs in a job. */
bool ptx_option_shapes_code(uint32_t option);

bool ptx_is_job(struct bytes file);
/* Writes the job to `out`, which starts empty. */
MUST_CHECK bool ptx_job_encode(const struct ptx_job *job, struct buffer *out, struct error *error);
MUST_CHECK bool ptx_job_digest(const struct ptx_job *job, struct digest *digest,
                               struct error *error);
/* The job's text points into `encoded`. */
MUST_CHECK bool ptx_job_decode(struct bytes encoded, struct ptx_job *job, struct error *error);

#endif
