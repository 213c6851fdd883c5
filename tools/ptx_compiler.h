/* NVIDIA's PTX compiler, which needs no GPU: the driver's library, or else the toolkit's ptxas. */
#ifndef WARPGUARD_TOOLS_PTX_COMPILER_H
#define WARPGUARD_TOOLS_PTX_COMPILER_H

#include "common/bytes.h"

enum {
    PTX_COMPILER_MAX_FLAGS = 32,
};

/*
 * Fills the empty `cubin`. Fails with REASON_NO_DRIVER if there is no compiler, and REASON_BAD_PTX
 * if it rejects the text. `driver_path` is as for real_driver_open(). Safe on several threads at
 * once.
 */
MUST_CHECK bool ptx_compiler_run(const char *driver_path, const char *const *flags,
                                 size_t flag_count, struct bytes text, struct buffer *cubin,
                                 struct error *error);

#endif
