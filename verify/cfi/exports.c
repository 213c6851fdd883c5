#include "verify/cfi/exports.h"

#include "flow/exports.h"

/* The manifest may leave exports out. `listed` gets how many it has of those before each. */
static bool match_exports(struct verifier *verifier, uint32_t *listed)
{
    const struct flow_program *program = &verifier->program;
    const struct manifest *manifest = verifier->manifest;
    uint32_t matched = 0;

    for (size_t i = 0; i < program->export_count; i++) {
        const struct flow_export *found = &program->exports[i];
        const struct manifest_export *claim =
            matched < manifest->export_count ? &manifest->exports[matched] : NULL;

        matched +=
            claim && claim->offset == found->offset && claim->tag == found->tag &&
            claim->section == program->units[program->functions[found->function].unit].section;
        listed[i + 1] = matched;
    }
    if (matched < manifest->export_count)
        return reject(verifier, "exports[%u]: the cubin has no evidence for it", matched);
    return matched == 0 || matched <= flow_place_export_list(&program->cubin).capacity ||
           reject(verifier, "exports: the cubin has no room for their addresses");
}

/* Such a kernel has just the registers that the program's code needs, and keeps no call path. */
static bool runs_under_any_kernel(const struct flow_program *program, const struct flow_site *found,
                                  const struct manifest_rewrite *rewrite)
{
    bool borrows_low = rewrite->scratch_saved &&
                       rewrite->scratch < REPORT_FIRST_REGISTER + REPORT_REGISTER_COUNT - 1;

    return rewrite->form == FORM_SET &&
           (rewrite->private_slot == MANIFEST_NONE ||
            rewrite->private_slot == flow_shared_slot(program)) &&
           (rewrite->scratch_count == 0 || borrows_low ||
            flow_unit_of(program, found)->meta->is_kernel);
}

static bool verify_site(struct verifier *verifier, const struct flow_site *found,
                        const struct manifest_site *site, const uint32_t *listed)
{
    const struct manifest_rewrite *rewrite = &site->rewrite;
    uint32_t first = listed[found->first_export];
    uint32_t count = listed[found->first_export + found->export_count] - first;

    if (rewrite->probe_count != count || (count && rewrite->first_probe != first))
        return reject(verifier, "rewrite: its probes are not those of its exports");
    if (count && (!rewrite->resumable || site->provenance == PROVENANCE_REVIEWED))
        return reject(verifier, "rewrite: this check cannot have a probe");
    return !flow_unit_of(&verifier->program, found)->shared ||
           runs_under_any_kernel(&verifier->program, found, rewrite) ||
           reject(verifier, "rewrite: its check cannot run with another module's code");
}

bool verify_exports(struct verifier *verifier)
{
    const struct flow_program *program = &verifier->program;
    uint32_t *listed = array_new(program->export_count + 1, sizeof(*listed), verifier->error);
    bool accepted = listed && match_exports(verifier, listed);

    for (size_t i = 0; accepted && i < program->site_count; i++) {
        const struct manifest_site *site = verifier->claims[i];

        if (site && site->rewrite.form != FORM_NONE &&
            !verify_site(verifier, &program->sites[i], site, listed))
            accepted =
                error_context(verifier->error, "sites[%td]", site - verifier->manifest->sites);
    }
    free(listed);
    return accepted;
}
