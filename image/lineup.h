/*
 * A module's lineup is the set of its kernels' names. That is all that public calls tell of a
 * module that the CUDA 11 runtime loaded, so it is how the shim finds the image behind one.
 */
#ifndef WARPGUARD_IMAGE_LINEUP_H
#define WARPGUARD_IMAGE_LINEUP_H

#include "common/digest.h"
#include "image/size.h"

/* Zero it to start. */
struct lineup {
    uint32_t kernel_count;
    struct digest names; /* the XOR of their digests, so that their order does not count */
};

MUST_CHECK bool lineup_add(struct lineup *lineup, struct bytes name, struct error *error);
bool lineup_equal(const struct lineup *left, const struct lineup *right);

/* Of a cubin or PTX text that image_identify() gave. A cubin that is still to be linked has none.
 */
MUST_CHECK bool lineup_of_image(const struct image *code, struct lineup *lineup,
                                struct error *error);

#endif
