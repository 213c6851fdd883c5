#include "manifests/precedent.h"

static int compare_site_place(const void *place, const void *element)
{
    const struct manifest_site *site = element;

    return manifest_compare_targets(
        place, &(struct manifest_target){.section = site->section, .offset = site->offset});
}

/* Whatever the patcher's version: a later one keeps the sets of a review that it follows. */
static bool kept_broad_set(const void *context, uint32_t section, uint32_t offset)
{
    const struct manifest *manifest = context;
    const struct manifest_target place = {.section = section, .offset = offset};
    const struct manifest_site *site = manifest->site_count
                                           ? bsearch(&place, manifest->sites, manifest->site_count,
                                                     sizeof(*site), compare_site_place)
                                           : NULL;

    return site && site->outcome != OUTCOME_FALLBACK && site->provenance != PROVENANCE_DATA_FLOW &&
           site->provenance != PROVENANCE_REVIEWED;
}

struct flow_precedent manifest_precedent(const struct manifest *manifest)
{
    const struct manifest_site *first = manifest->sites;

    return (struct flow_precedent){
        .lacked_decoder = manifest->site_count == 1 && first->site_class == SITE_MODULE &&
                          first->outcome == OUTCOME_FALLBACK && first->section == 0,
        .kept_broad_set = kept_broad_set,
        .context = manifest,
    };
}
