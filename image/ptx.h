/*
 * The code that PTX becomes depends on the GPU and on the caller's JIT options. A PTX job is the
 * text with both in a comment line before it, and its SHA-256 is the module's digest:
 *
 *     // warpguard-ptx-job 1 sm_90 0=32 7=3
 *
 * gives the format's version, the GPU, and each CUjit_option with its value, in ascending order.
 */
#ifndef WARPGUARD_IMAGE_PTX_H
#define WARPGUARD_IMAGE_PTX_H

#include "image/size.h"

enum {
    PTX_OPTION_COUNT = 35, /* CU_JIT_NUM_OPTIONS of CUDA 13.0 */
};

struct ptx_options {
    bool is_set[PTX_OPTION_COUNT];
    uint32_t values[PTX_OPTION_COUNT];
};

struct ptx_job {
    uint32_t gpu_sm;
    struct ptx_options options;
    struct bytes text; /* without a NUL */
};

/* False unless the text opens as PTX must: `.version`, then `.target`. */
MUST_CHECK bool ptx_read_target(struct bytes text, struct image_target *target);

/* Whether a CUjit_option is a number that shapes the code, and so belongs in a job. */
bool ptx_option_shapes_code(uint32_t option);

bool ptx_is_job(struct bytes file);
/* Writes the job to `out`, which starts empty. */
MUST_CHECK bool ptx_job_encode(const struct ptx_job *job, struct buffer *out, struct error *error);
/* The job's text points into `encoded`. */
MUST_CHECK bool ptx_job_decode(struct bytes encoded, struct ptx_job *job, struct error *error);

#endif
