/* Reads a cubin into a program. */
#ifndef WARPGUARD_FLOW_FLOW_H
#define WARPGUARD_FLOW_FLOW_H

#include "flow/program.h"

#endif
