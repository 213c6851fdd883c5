/* The cases of a pointer that is chosen at run time, where the launch may leave only one open. */
#ifndef WARPGUARD_FLOW_ORIGINS_LAUNCH_CHOICES_H
#define WARPGUARD_FLOW_ORIGINS_LAUNCH_CHOICES_H

#include "flow/origins/shadows.h"

/* Sets each pointer's `choice`, and the choices in `origins`. The shadows have been planned. */
void choices_find(struct sources *sources, const struct shadow_use *uses, size_t count,
                  struct flow_origins *origins);

#endif
