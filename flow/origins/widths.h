/* Loads that read more than the program uses, and so may pass an object's end. */
#ifndef WARPGUARD_FLOW_ORIGINS_WIDTHS_H
#define WARPGUARD_FLOW_ORIGINS_WIDTHS_H

#include "flow/origins/nodes.h"

/* A global or generic access. */
struct address {
    uint32_t pointer; /* its index among the function's */
    uint32_t time;    /* 0 if no path reaches it */
    struct sass_access access;
};

/* Lowers the `needed_bytes` of such loads. */
void widths_narrow(struct nodes *nodes, const struct address *addresses, size_t count,
                   struct flow_origins *origins);

#endif
