/* Telling what an image is and where it ends. In-memory loads carry no length. */
#ifndef WARPGUARD_IMAGE_SIZE_H
#define WARPGUARD_IMAGE_SIZE_H

#include "common/bytes.h"

#define IMAGE_MAX_BYTES (UINT64_C(4) << 30)      /* a fatbin */
#define IMAGE_MAX_CODE_BYTES (UINT64_C(1) << 30) /* a cubin or PTX text, uncompressed */

enum image_kind {
    IMAGE_CUBIN,
    IMAGE_PTX,
    IMAGE_FATBIN,
    /* The rest are kinds of code that we cannot patch. */
    IMAGE_TILE_IR,
    IMAGE_LTO_IR,
    IMAGE_OTHER,
};

enum target_scope {
    TARGET_GENERIC, /* sm_90 */
    TARGET_FAMILY,  /* sm_100f */
    TARGET_EXACT,   /* sm_90a */
};

/* What a piece of code was compiled for. */
struct image_target {
    uint32_t sm;
    enum target_scope scope;
};

struct image {
    enum image_kind kind;
    struct bytes bytes;         /* cut to its extent; PTX without its NUL */
    struct image_target target; /* not for a fatbin; a bare cubin always reads as generic */
};

/*
 * Identifies the cubin, fatbin or PTX text at the start of `window`. It reads only where the image
 * says that it has bytes, so the window may be wider than the memory behind it. Bare Tile IR is
 * cut after its magic number.
 */
MUST_CHECK bool image_identify(struct bytes window, struct image *image, struct error *error);

/* True for a cubin or PTX. For any other kind, `error` is a refusal that names it. */
MUST_CHECK bool image_check_kind(enum image_kind kind, struct error *error);

/* Whether a toolkit older than CUDA 12 made this cubin or PTX. */
bool image_predates_cuda_12(const struct image *code);

/* Whether a GPU of architecture `gpu_sm` can run this cubin, or compile this PTX. */
bool image_runs_on(enum image_kind kind, struct image_target target, uint32_t gpu_sm);

#endif
