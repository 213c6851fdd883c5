/* Counting sites over many manifests, and describing them for people. */
#ifndef WARPGUARD_TOOLS_REPORT_COVERAGE_H
#define WARPGUARD_TOOLS_REPORT_COVERAGE_H

#include "manifests/manifest.h"
#include "tools/output.h"

/* Zero it to start. */
struct coverage {
    uint64_t module_count;
    struct manifest_totals totals;
    size_t *forward_set_sizes;
    size_t forward_set_count;
    json_t *gap_reasons; /* from a reason to a count */
};

MUST_CHECK bool coverage_add(struct coverage *coverage, const struct manifest *manifest,
                             struct error *error);
/* Frees the coverage. The object has "totals" and the other members in docs/commands.md. */
json_t *coverage_finish(struct coverage *coverage);
void coverage_print(json_t *coverage);

/* The sites that `config` could refuse the module for. The middle three are as in `struct gap`. */
json_t *weak_sites_json(const struct manifest *manifest, const struct digest *module,
                        const char *added_from, const char *found_in, const struct config *config);
/* Whether none of those sites makes strict mode refuse the module. */
bool weak_sites_accepted(json_t *sites);
void weak_sites_print(json_t *sites);

#endif
