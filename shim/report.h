/* Telling people and the launcher what happened. Nothing here decides anything. */
#ifndef WARPGUARD_SHIM_REPORT_H
#define WARPGUARD_SHIM_REPORT_H

#include <cuda.h>

#include "common/handoff.h"
#include "common/private_param.h"
#include "shim/module.h"

/* What a report is about. Only `what` must be set. */
struct subject {
    const char *what;            /* such as "module" */
    const struct digest *digest; /* of the module */
    unsigned gpu_sm;
    const char *source; /* the file that holds the module */
    bool is_in_source;  /* adding that file would add this module */
    const char *kept;   /* where a missed module was kept, relative to the log */
};

void report_start(void);
void report_exit(void);
void report_forget_parent(void);

/* Makes no system call and takes no lock. */
void report_count(enum tally_counter counter);

/* Returns the error for the program. */
CUresult report_refusal(const struct subject *subject, const struct error *error);
/* What diagnostic mode lets through. */
void report_finding(const struct subject *subject, const struct error *error);
/* A refusal under enforcement. In diagnostic mode a finding, and the result is CUDA_SUCCESS. */
MUST_CHECK CUresult report_verdict(const struct subject *subject, const struct error *error);

void report_load(const struct unit *unit, const char *source);
void report_violation(const struct kernel *kernel, const struct violation_record *record);

#endif
