/* Turning PTX into a cubin as the driver would. */
#ifndef WARPGUARD_TOOLS_COMPILE_PTX_H
#define WARPGUARD_TOOLS_COMPILE_PTX_H

#include "image/ptx.h"

/*
 * Fills the empty `cubin`, or fails, as ptx_compiler_run() does.
 *
 * The cubin is then patched like any other, but its entry is stored under the digest of the encoded
 * job and the job's `gpu_sm`, and its payload is never empty: the shim has no cubin of its own.
 */
MUST_CHECK bool compile_ptx(const char *driver_path, const struct ptx_job *job,
                            struct buffer *cubin, struct error *error);

#endif
