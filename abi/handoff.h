/*
 * What the `warpguard` command and the shim agree on.
 *
 * Getting in. `run` calls handoff_inject() and then starts its program. Settings travel in the
 * WARPGUARD_* variables of config/config.h, with absolute paths, as the program may change folder.
 *
 * Reporting back. `run` makes a tally file, which every shim under it maps and counts in as things
 * happen. The counts therefore include child processes, and outlive _exit() and crashes.
 *
 * Missed modules. A module is one file whose SHA-256 is its digest: a cubin, or a PTX job
 * (image/ptx.h). Auto mode runs
 *
 *     warpguard add --cache DIR --arch sm_NN --profile NAME /proc/self/fd/0
 *
 * with the module, a regular file, as standard input, and then looks the digest up again. If that
 * fails, it shows the last line that the command wrote to standard error. Diagnostic mode keeps the
 * module as DIGEST.cubin or DIGEST.ptx in HANDOFF_MISSED_FOLDER, beside the log, and logs
 *
 *     {"event": "miss", "digest": "...", "arch": "sm_NN", "file": "warpguard-missed/DIGEST.cubin"}
 *
 * where "file" is relative to the log's folder. `add --from-log` adds each such file.
 */
#ifndef WARPGUARD_ABI_HANDOFF_H
#define WARPGUARD_ABI_HANDOFF_H

#include <limits.h>
#include <stdatomic.h>

#include "common/bytes.h"

/* The shim's folder holds these, and a link "libcuda.so" to the first. */
#define HANDOFF_SHIM_FILE "libcuda.so.1"
#define HANDOFF_AUDIT_FILE "warpguard-audit.so"
/* A link to the command, which auto mode runs. */
#define HANDOFF_HELPER_FILE "warpguard-helper"

#define HANDOFF_MISSED_FOLDER "warpguard-missed"
#define HANDOFF_TALLY_VARIABLE "WARPGUARD_TALLY"

enum tally_counter {
    TALLY_PROCESSES,        /* that called the driver through the shim */
    TALLY_MODULES,          /* loaded under a valid cache entry or a rule */
    TALLY_PATCHED_MODULES,  /* those of them that were swapped */
    TALLY_LAUNCHES,         /* launch calls passed to the driver, under stream capture too */
    TALLY_PATCHED_LAUNCHES, /* those of them that carried the private parameter */
    TALLY_REFUSALS,         /* calls that failed because the shim refused them */
    TALLY_FINDINGS,         /* what diagnostic mode or `on_gap = record` let through */
    TALLY_TRAPPED,          /* violations that were stopped */
    TALLY_CONTINUED,        /* violations that diagnostic mode let go on */
    TALLY_ALLOCATIONS,      /* that the guard tracked; this and the rest are 0 without it */
    TALLY_SHARING,          /* those of them that share a fenced page */
    TALLY_UNFENCED,         /* those of them that the driver placed */
    TALLY_STALE_ARGUMENTS,  /* launches let through with an untyped word that named freed memory */
    TALLY_COUNTER_COUNT,
};

enum {
    TALLY_VERSION = 1,
    TALLY_STRIPES = 64,
    TALLY_OWNED_STRIPES = 48, /* only one thread counts launches in each of these */
};

/* Threads count in different stripes, so that launches share no cache line. */
struct tally {
    uint64_t version;
    atomic_uint_least64_t thread_count; /* of those that have taken a stripe */
    struct {
        _Alignas(128) atomic_uint_least64_t counts[TALLY_COUNTER_COUNT];
    } stripes[TALLY_STRIPES];
};

/* Such as "patched_launches", for the log and for JSON. */
extern const char *const tally_counter_names[TALLY_COUNTER_COUNT];

uint64_t tally_read(const struct tally *tally, enum tally_counter counter);

/*
 * Makes a tally file in the temporary folder, maps it for good and names it in this process's
 * environment. The caller unlinks `path` once its program has ended.
 */
MUST_CHECK struct tally *tally_create(char path[PATH_MAX], struct error *error);

/* Maps an existing tally file for good. */
MUST_CHECK struct tally *tally_attach(const char *path, struct error *error);

/*
 * Sets this process's environment so that programs started from it get the shim in `folder`
 * however they look for the driver. The dynamic loader skips a library that it cannot load and runs
 * the program unprotected, so both libraries are tried here first.
 */
MUST_CHECK bool handoff_inject(const char *folder, struct error *error);

#endif
