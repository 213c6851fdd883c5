/*
 * Capturing a stream into a graph that it has made before. The driver compares each launch with its
 * node and tells the program of any difference, so the launch must get the node's nonce again.
 */
#ifndef WARPGUARD_SHIM_RECAPTURE_H
#define WARPGUARD_SHIM_RECAPTURE_H

#include "shim/module.h"

/* NULL unless one is under way. */
extern struct recapture *_Atomic recaptures;

/* Leaves `nonce` as it is unless the stream is being recaptured into a node of this kernel. */
void recapture_reuse_nonce(CUstream stream, const struct kernel *kernel, uint32_t *nonce);

#endif
