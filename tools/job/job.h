/*
 * Running a program and all that it starts. There are three processes:
 *
 *     launcher   takes signals and passes them down, and is the one that its parent waits for
 *      keeper    adopts orphans, serves the tally, and looks for use of the driver without the shim
 *       program
 *
 * SIGKILL cannot be passed on, and the kernel's own signal for a parent's death reaches neither
 * grandchildren nor a program that has changed its user. So if either of the first two dies, the
 * other kills the job.
 */
#ifndef WARPGUARD_TOOLS_JOB_JOB_H
#define WARPGUARD_TOOLS_JOB_JOB_H

#include "abi/tally.h"
#include "config/config.h"
#include "tools/job/shim_copy.h"

struct job {
    char **arguments;
    const struct config *config;
    struct tally_host host;
    struct shim_copy copy; /* removed with the job's last process */
};

struct job_end {
    int start_failure; /* an errno value, or 0 if the program started */
    int wait_status;   /* the program's */
    bool is_known;     /* false if the keeper died */
    bool has_leftovers;
};

/* Returns with every signal blocked, so that a closed standard error cannot change the status. */
MUST_CHECK bool job_run(const struct job *job, struct job_end *end, struct error *error);

/* Ends this process by the signal, without a core. Returns only in process 1, which is immune. */
void job_raise(int number);

#endif
