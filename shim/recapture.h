/*
 * Capturing a stream into a graph that it has made before. The driver compares each launch with its
 * node and tells the program of any difference, so the launch must get the node's marks again.
 */
#ifndef WARPGUARD_SHIM_RECAPTURE_H
#define WARPGUARD_SHIM_RECAPTURE_H

#include "shim/module.h"

/* NULL unless one is under way. */
extern struct recapture *_Atomic recaptures;

/* Changes nothing unless the stream is being recaptured into a node of this kernel. */
void recapture_reuse_marks(CUstream stream, const struct kernel *kernel, uint8_t *private_param);

#endif
