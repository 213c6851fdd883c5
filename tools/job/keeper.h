/* The process between the launcher and the program: see job.h. */
#ifndef WARPGUARD_TOOLS_JOB_KEEPER_H
#define WARPGUARD_TOOLS_JOB_KEEPER_H

#include <signal.h>

#include "tools/job/job.h"

/*
 * `signals` is a pipe of siginfo_t from the launcher, which ends if that dies. The program gets
 * `mask`, and `end` is shared with the launcher. Every signal is blocked.
 */
_Noreturn void keeper_run(const struct job *job, int signals, const sigset_t *mask,
                          struct job_end *end);

#endif
