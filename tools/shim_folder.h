/* Where this command's shim is. */
#ifndef WARPGUARD_TOOLS_SHIM_FOLDER_H
#define WARPGUARD_TOOLS_SHIM_FOLDER_H

#include <limits.h>

#include "common/error.h"

MUST_CHECK bool shim_find(char folder[PATH_MAX], struct error *error);

/* Whether every user can load the shim in `folder` and, if asked, whether only root can change it.
 */
MUST_CHECK bool shim_check_access(const char *folder, bool only_root_writes, struct error *error);

#endif
