/* Finding the shim that belongs to this copy of the command. */
#ifndef WARPGUARD_TOOLS_SHIM_FOLDER_H
#define WARPGUARD_TOOLS_SHIM_FOLDER_H

#include <limits.h>

#include "common/error.h"

/* Calls handoff_inject for it, and gives its folder unless `folder` is NULL. */
MUST_CHECK bool shim_inject(char folder[PATH_MAX], struct error *error);

#endif
