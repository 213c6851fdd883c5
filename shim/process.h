/* The settings and the one lock that the whole shim shares. */
#ifndef WARPGUARD_SHIM_PROCESS_H
#define WARPGUARD_SHIM_PROCESS_H

#include <limits.h>

#include "config/config.h"

/* Constant once process_start() has returned. */
struct process {
    bool is_ready;
    struct error failure;  /* why it is not ready; every load is then refused for this */
    struct config config;  /* zero, and so strict, unless it is ready */
    char folder[PATH_MAX]; /* the shim's own */
    bool force_ptx;        /* CUDA_FORCE_PTX_JIT */
};

extern struct process process;

void process_start(void);

/*
 * False in a child of the raw clone system call, which runs no fork handler. The shim's state is
 * then its parent's, and so is no business of its exit handlers.
 */
bool process_is_own(void);

/* A detached thread that takes none of the program's signals. */
MUST_CHECK bool process_start_thread(void *(*run)(void *unused));

static inline bool process_enforces(void)
{
    return process.config.mode != MODE_DIAGNOSTIC;
}

/*
 * Orders every change to the registry and to the records. It is never held across a driver call,
 * where a profiler's callback could come back into the shim.
 */
void process_lock(void);
void process_unlock(void);

#endif
