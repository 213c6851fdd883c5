/* An earlier patcher saw less of the code. Its patches and reviews hold for what it saw. */
#ifndef WARPGUARD_MANIFESTS_PRECEDENT_H
#define WARPGUARD_MANIFESTS_PRECEDENT_H

#include "flow/program.h"
#include "manifests/manifest.h"

/* It points into the manifest. */
struct flow_precedent manifest_precedent(const struct manifest *manifest);

#endif
