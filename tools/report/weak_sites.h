/* The gaps and inexact returns that a config could refuse a module for. */
#ifndef WARPGUARD_TOOLS_REPORT_WEAK_SITES_H
#define WARPGUARD_TOOLS_REPORT_WEAK_SITES_H

#include "manifests/manifest.h"
#include "tools/output.h"

/*
 * The middle three are as in `struct gap`. Many accesses of a function that are unchecked for one
 * reason are one item, whose "count" says how many.
 */
json_t *weak_sites_json(const struct manifest *manifest, const struct digest *module,
                        const char *added_from, const char *found_in, const struct config *config);
/* Whether none of those sites makes strict mode refuse the module. */
bool weak_sites_accepted(json_t *sites);
void weak_sites_print(json_t *sites);

#endif
