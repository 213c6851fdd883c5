/* Turning PTX into a cubin with the driver's own compiler. */
#ifndef WARPGUARD_TOOLS_COMPILE_PTX_H
#define WARPGUARD_TOOLS_COMPILE_PTX_H

#include "image/ptx.h"

/*
 * Appends the linked cubin to `cubin`. Needs a visible GPU of the job's architecture, and fails
 * with REASON_NO_DRIVER without one. `driver_path` is as for real_driver_open(). Safe on several
 * threads at once.
 *
 * The cubin is then patched like any other, but its entry is stored under the digest of the encoded
 * job and the job's `gpu_sm`, and its payload is never empty: the shim has no cubin of its own.
 */
MUST_CHECK bool compile_ptx(const char *driver_path, const struct ptx_job *job,
                            struct buffer *cubin, struct error *error);

#endif
