/* What unload.c offers beside its hooks. */
#ifndef WARPGUARD_SHIM_UNLOAD_H
#define WARPGUARD_SHIM_UNLOAD_H

/*
 * The driver can give a context's handle out again before the shim has forgotten the old context's
 * memory. So where the shim keeps books of memory, a call that gives one out ends with this.
 */
void unload_await_contexts(void);

void unload_forget_parent(void);

#endif
