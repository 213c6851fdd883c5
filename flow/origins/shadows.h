/* Plans the captures that give each access its shadow. */
#ifndef WARPGUARD_FLOW_ORIGINS_SHADOWS_H
#define WARPGUARD_FLOW_ORIGINS_SHADOWS_H

#include "flow/origins/sources.h"

/* An access that needs a shadow. */
struct shadow_use {
    struct flow_pointer *pointer;
    uint32_t time;   /* 0 if no path reaches it */
    uint32_t source; /* anything but a bank, a root or a merge gets a lenient one */
    uint32_t kin;    /* the same for accesses that are likely to reach the same object */
};

/* Sets each pointer's `shadow` and `lenient`, and the captures and the count in `origins`. */
void shadows_plan(struct sources *sources, const struct shadow_use *uses, size_t count,
                  struct flow_origins *origins);

#endif
