/*
 * How a job reports to `warpguard run`. Every shim under it maps one tally, and counts there as
 * things happen. The counts therefore include child processes, and outlive _exit() and crashes.
 *
 * The tally is in no file system. A process opens it through /proc, by the path in TALLY_VARIABLE.
 * One that may not, as after a change of user, asks for it on the abstract socket that
 * TALLY_KEY_VARIABLE names, and shows the secret that is there too.
 */
#ifndef WARPGUARD_ABI_TALLY_H
#define WARPGUARD_ABI_TALLY_H

#include <limits.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "common/bytes.h"

#define TALLY_VARIABLE "WARPGUARD_TALLY"
#define TALLY_KEY_VARIABLE "WARPGUARD_TALLY_KEY"
/* Its name in /proc/PID/maps. */
#define TALLY_NAME "warpguard-tally"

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
    TALLY_ALLOCATIONS,      /* that the guard tracked; this and the next three are 0 without it */
    TALLY_SHARING,          /* those of them that share a fenced page */
    TALLY_UNFENCED,         /* those of them that the driver placed */
    TALLY_STALE_ARGUMENTS,  /* launches let through with an untyped word that named freed memory */
    TALLY_LOGGED_COUNT,     /* the log's `exit` event has none of those that follow */
    TALLY_DIAGNOSTIC = TALLY_LOGGED_COUNT, /* processes in diagnostic mode */
    TALLY_UNRECORDED,                      /* processes whose violations cannot be recorded */
    TALLY_UNPROTECTED,       /* processes that the launcher saw use the driver without the shim */
    TALLY_UNBOUNDED_MODULES, /* loaded under `bounds` with a gap, or unmodified */
    TALLY_COUNTER_COUNT,
};

enum {
    TALLY_VERSION = 2,
    TALLY_SECRET_BYTES = 16,
    TALLY_PID_BITS = 1 << 16,
    TALLY_STRIPES = 64,
    TALLY_OWNED_STRIPES = 48, /* only one thread counts launches in each of these */
};

/* It keeps only the low bits of an id, so it can also say yes for one that was never added. */
struct pid_set {
    atomic_uchar bits[TALLY_PID_BITS / CHAR_BIT];
};

/* Threads count in different stripes, so that launches share no cache line. */
struct tally {
    uint64_t version;
    uint8_t secret[TALLY_SECRET_BYTES];
    atomic_uint_least64_t thread_count; /* of those that have taken a stripe */
    struct {
        _Alignas(128) atomic_uint_least64_t counts[TALLY_COUNTER_COUNT];
    } stripes[TALLY_STRIPES];
    struct pid_set processes; /* that have started the shim, each as it knows itself */
};

/* Such as "patched_launches", for the log and for JSON. */
extern const char *const tally_counter_names[TALLY_LOGGED_COUNT];

uint64_t tally_read(const struct tally *tally, enum tally_counter counter);

void tally_add(struct tally *tally, enum tally_counter counter, uint64_t amount);

void pid_set_add(struct pid_set *set, pid_t pid);
bool pid_set_has(const struct pid_set *set, pid_t pid);

/* The launcher's end. It lasts as long as the process. */
struct tally_host {
    struct tally *tally;
    int file;
    int socket; /* or -1 where sockets are forbidden; tally_serve answers what makes it readable */
};

/* Makes a tally, and names it in this process's environment. */
MUST_CHECK bool tally_create(struct tally_host *host, struct error *error);
/* Never waits. */
void tally_serve(const struct tally_host *host);

/* Maps the tally that the environment names, for good. `tally` is NULL if it names none. */
MUST_CHECK bool tally_attach(struct tally **tally, struct error *error);

#endif
