/* Where the host may find a pointer that the kernel captures, and so spare it a search. */
#ifndef WARPGUARD_FLOW_ORIGINS_LAUNCH_GUESSES_H
#define WARPGUARD_FLOW_ORIGINS_LAUNCH_GUESSES_H

#include "flow/origins/nodes.h"

/* Each adds what it finds to the capture. No check depends on a guess being right. */
void guess_at_root(struct nodes *nodes, uint32_t root, struct flow_capture *capture);
void guess_at_bank(struct origin_context *context, struct flow_capture *capture);

#endif
