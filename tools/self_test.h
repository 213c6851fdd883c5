/* A deliberate violation on a real GPU. On the newest ones the driver may undo a patch. */
#ifndef WARPGUARD_TOOLS_SELF_TEST_H
#define WARPGUARD_TOOLS_SELF_TEST_H

#include "config/config.h"

/*
 * Compiles, patches and verifies a small kernel, launches it with a good function pointer and then
 * with a bad one, and is true only if the first ran and WarpGuard's check trapped the second. The
 * trap leaves the process unable to use CUDA, so call this in a child.
 */
MUST_CHECK bool self_test_run(const struct config *config, int ordinal, uint32_t sm,
                              struct error *error);

#endif
