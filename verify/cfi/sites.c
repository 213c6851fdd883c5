/* Holds each of the manifest's claims about a site against the original's evidence. */
#include "verify/context.h"

#include <string.h>

static bool has_evidence(const struct flow_program *program, const struct flow_site *found)
{
    return program->cubin.header.e_type == ET_EXEC && !flow_unit_of(program, found)->opaque &&
           !found->gap && found->site_class != SITE_MODULE;
}

/* Calling a site a gap is always safe. Anything better needs evidence. */
static bool outcome_is_supported(const struct verifier *verifier, const struct manifest_site *site,
                                 const struct flow_site *found)
{
    enum rewrite_form form = site->rewrite.form;
    bool evident = has_evidence(&verifier->program, found);
    bool direct = found->site_class == SITE_DIRECT_CALL;
    bool covered = profile_covers(verifier->manifest->profile, found->site_class);

    if (form == FORM_KERNEL && found->site_class != SITE_RETURN)
        return false;
    switch (site->outcome) {
    case OUTCOME_PROTECTED:
        return evident && !direct && covered && form != FORM_NONE &&
               (form == FORM_SET || found->site_class != SITE_INDIRECT_BRANCH);
    case OUTCOME_FIXED_EDGE:
        return evident && (direct ? form == FORM_PATH || form == FORM_CHAIN
                                  : found->fixed && form == FORM_NONE);
    case OUTCOME_PROFILE_EXCLUDED:
        return evident && !direct && !covered &&
               (form == FORM_NONE || (form != FORM_SET && flow_is_call(found)));
    case OUTCOME_UNSUPPORTED:
    case OUTCOME_FALLBACK:
        return !direct && form == FORM_NONE;
    default:
        return false;
    }
}

static bool precision_is_supported(const struct verifier *verifier,
                                   const struct manifest_site *site, const struct flow_site *found)
{
    if (site->site_class != SITE_RETURN || site->outcome != OUTCOME_PROTECTED)
        return site->precision == PRECISION_NONE;
    if (site->precision == PRECISION_EXACT)
        return site->rewrite.form != FORM_SET || flow_set_is_exact(&verifier->program, found);
    return site->precision == PRECISION_SET;
}

/* Both lists are in order. Only a review can have left targets out, and none of a return's. */
static bool verify_targets(struct verifier *verifier, const struct manifest_site *site,
                           const struct flow_site *found)
{
    size_t count = flow_target_count(&verifier->program, found);
    bool reviewed = site->provenance == PROVENANCE_REVIEWED && site->site_class != SITE_RETURN;
    size_t matched = 0;

    for (size_t i = 0; i < count && matched < site->target_count; i++) {
        struct flow_place place = flow_target(&verifier->program, found, i);

        matched += place.section == site->targets[matched].section &&
                   place.offset == site->targets[matched].offset;
    }
    if (matched < site->target_count)
        return reject(verifier, "targets[%zu]: the cubin has no evidence for it", matched);
    if (!reviewed && matched < count)
        return reject(verifier, "targets: %zu are listed, and the cubin has %zu", matched, count);
    if (!reviewed && site->provenance != found->provenance)
        return reject(verifier, "provenance: the evidence is %s",
                      provenance_names[found->provenance]);
    return true;
}

/* Bounds every number, so that the other parts can compute with them. */
static bool rewrite_is_sane(const struct manifest_rewrite *rewrite)
{
    enum {
        NAMED_REGISTERS = SASS_MAX_REGISTERS - SASS_HIDDEN_REGISTERS
    };
    uint32_t path_count = manifest_path_registers(rewrite);

    if (rewrite->scratch_count > CHECK_MAX_SCRATCH ||
        (rewrite->scratch_count && rewrite->scratch > NAMED_REGISTERS - rewrite->scratch_count))
        return false;
    if (rewrite->dead_count > CHAIN_BORROWS || (rewrite->scratch_dead && rewrite->scratch_saved) ||
        (rewrite->dead_count && rewrite->dead_register > NAMED_REGISTERS - rewrite->dead_count))
        return false;
    if (rewrite->form == FORM_KERNEL && rewrite->private_slot == MANIFEST_NONE)
        return false;
    if (rewrite->private_slot != MANIFEST_NONE ? rewrite->private_slot > UINT16_MAX
                                               : rewrite->resumable)
        return false;
    if ((rewrite->predicate != MANIFEST_NONE && rewrite->predicate >= SASS_PT) ||
        rewrite->spare_predicates > SASS_ALL_PREDICATES)
        return false;
    if (!path_count)
        return rewrite->path_bits == 0 && rewrite->spill_bits == 0;
    return rewrite->path_register <= NAMED_REGISTERS - path_count && rewrite->path_base > 0 &&
           manifest_path_growth(rewrite) <= PATH_MAX_INDEX_BITS && rewrite->spill_bits < 32 &&
           (rewrite->spill_bits == 0 || (rewrite->link_register < NAMED_REGISTERS - 1 &&
                                         !(rewrite->path_index >> rewrite->spill_bits)));
}

static bool verify_site(struct verifier *verifier, const struct manifest_site *site,
                        const struct flow_site *found)
{
    const struct flow_unit *unit = flow_unit_of(&verifier->program, found);
    struct allowance *allowance = &verifier->allowances[unit->section];

    if (site->site_class != found->site_class)
        return reject(verifier, "class: the instruction is a %s",
                      site_class_names[found->site_class]);
    if (memcmp(site->window, unit->code.data + found->offset, sizeof(site->window)) != 0)
        return reject(verifier, "window: the cubin has other bytes there");
    if (!outcome_is_supported(verifier, site, found))
        return reject(verifier, "outcome: the evidence and the form do not make it %s",
                      outcome_names[site->outcome]);
    if (!precision_is_supported(verifier, site, found))
        return reject(verifier, "precision: its check is not %s", precision_names[site->precision]);
    if (site->rewrite.form == FORM_NONE)
        return true;
    if (!rewrite_is_sane(&site->rewrite))
        return reject(verifier, "rewrite: a number is out of range");

    uint32_t registers = manifest_registers_needed(site) + SASS_HIDDEN_REGISTERS;

    allowance->has_checks = true;
    if (registers > allowance->registers && registers > unit->meta->registers)
        allowance->registers = registers;
    return verify_targets(verifier, site, found);
}

/* A module with no dynamic transfer, or for an unknown GPU, has one site that says so. */
static bool is_bare_module(const struct verifier *verifier)
{
    const struct manifest *manifest = verifier->manifest;
    enum outcome outcome = verifier->program.arch ? OUTCOME_NO_SURFACE : OUTCOME_FALLBACK;

    return manifest->site_count == 1 && manifest->sites &&
           manifest->sites[0].site_class == SITE_MODULE && manifest->sites[0].outcome == outcome &&
           manifest->sites[0].rewrite.form == FORM_NONE &&
           manifest->sites[0].precision == PRECISION_NONE;
}

bool verify_sites(struct verifier *verifier)
{
    const struct flow_program *program = &verifier->program;
    const struct manifest *manifest = verifier->manifest;
    size_t listed = 0;
    size_t direct_calls = 0;

    for (size_t i = 0; i < program->site_count; i++) {
        const struct flow_site *found = &program->sites[i];
        const struct manifest_site *site =
            listed < manifest->site_count ? &manifest->sites[listed] : NULL;

        direct_calls += found->site_class == SITE_DIRECT_CALL;
        if (site && site->section == flow_unit_of(program, found)->section &&
            site->offset == found->offset) {
            if (!verify_site(verifier, site, found))
                return error_context(verifier->error, "sites[%zu]", listed);
            verifier->claims[i] = &manifest->sites[listed++];
        } else if (found->site_class != SITE_DIRECT_CALL) {
            return reject(verifier, "sites[%zu]: expected the %s at %#x in section %u", listed,
                          site_class_names[found->site_class], found->offset,
                          flow_unit_of(program, found)->section);
        }
    }
    if (listed ? listed < manifest->site_count : !is_bare_module(verifier))
        return reject(verifier, "sites[%zu]: the cubin has no such site", listed);
    if (direct_calls != manifest->direct_call_count)
        return reject(verifier, "direct_calls: the cubin has %zu", direct_calls);
    return true;
}
