/* The last part of a refusal: what to do next. */
#ifndef WARPGUARD_SHIM_REMEDY_H
#define WARPGUARD_SHIM_REMEDY_H

#include "shim/report.h"

/* Returns a string to free, or NULL if memory runs out. */
char *remedy_format(const struct subject *subject, enum reason reason);

#endif
