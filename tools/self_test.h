/* A deliberate violation on a real GPU. On the newest ones the driver may undo a patch. */
#ifndef WARPGUARD_TOOLS_SELF_TEST_H
#define WARPGUARD_TOOLS_SELF_TEST_H

#include "config/config.h"

struct self_test {
    int ordinal;
    uint32_t sm;
    bool of_bounds;       /* the violation is a store past an object's end, and not a bad call */
    bool may_trap_others; /* under MPS, a trap reaches every client of the GPU */

    /* What it found. */
    bool skipped_trap;
    bool has_no_records; /* the host cannot register memory for them */
};

/*
 * Compiles, patches and verifies a small kernel, launches it with a good function pointer or index
 * and then with a bad one, and is true only if the first ran and WarpGuard's check trapped the
 * second, or that was skipped. The trap leaves the process unable to use CUDA, so call this in a
 * child.
 */
MUST_CHECK bool self_test_run(const struct config *config, struct self_test *test,
                              struct error *error);

#endif
