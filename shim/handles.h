/* Following the handles that the driver gives out back to an admitted module. */
#ifndef WARPGUARD_SHIM_HANDLES_H
#define WARPGUARD_SHIM_HANDLES_H

#include "shim/registry.h"

/* What a CUfunction or CUkernel is. NULL if it comes from no admitted module. */
const struct handle_info *handles_identify(CUfunction function);

/*
 * The same, for a function that is about to run: under enforcement one from no admitted module is
 * refused. `*info` is NULL where diagnostic mode lets that pass.
 */
MUST_CHECK CUresult handles_admit(CUfunction function, const struct handle_info **info);

/* Any of the function's kernels, for what is the same on every GPU model. NULL if it has none. */
struct kernel *handles_any_kernel(const struct handle_info *info);

#endif
