/* The last part of a refusal: what to do next. */
#ifndef WARPGUARD_SHIM_REMEDY_H
#define WARPGUARD_SHIM_REMEDY_H

#include "shim/report.h"

enum {
    REMEDY_BYTES = 1024,
};

void remedy_format(const struct subject *subject, enum reason reason, char text[REMEDY_BYTES]);

#endif
