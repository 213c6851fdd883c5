/*
 * A job that root starts may drop to a user who cannot read the shim, as under /root. The loader
 * would skip it, and the program would get the real driver. So such a job is given a copy too.
 */
#ifndef WARPGUARD_TOOLS_JOB_SHIM_COPY_H
#define WARPGUARD_TOOLS_JOB_SHIM_COPY_H

struct shim_copy {
    char folder[64]; /* empty if there is none */
};

/*
 * If a copy is needed and there is a place for one, makes it and puts it in this process's
 * environment. Injecting the original afterwards puts that first.
 */
void shim_copy_make(const char *original, struct shim_copy *copy);
void shim_copy_remove(const struct shim_copy *copy);

#endif
