/* Where each exported function leads: to a hook, or straight to the driver. */
#ifndef WARPGUARD_SHIM_ROUTES_H
#define WARPGUARD_SHIM_ROUTES_H

#define ROUTE_STUB_BYTES 16

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stdint.h>

typedef void (*any_function)(void);

/* One stub for each line of exports.def, in that order. */
extern char route_stubs[];

/* Where each stub jumps, and the function that route_call() then calls for it. */
extern any_function _Atomic route_entries[];
extern any_function route_targets[];
void route_call(void);

/* Starts the shim, unless it has started. */
void route_start(void);
/* Reports any violation that the call may have brought to light. Returns `result`. */
uintptr_t route_finish(uintptr_t result, unsigned index);

/* What the program is to call for the driver's version of `name`: mostly a stub. Or NULL. */
void *route_find_stub(const char *name, const void *address);

#endif
#endif
