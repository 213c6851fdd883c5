#include "verify/cfi/allowed.h"

#include "flow/liveness.h"
#include "flow/register_set.h"
#include "flow/spare.h"

static void add_row(struct sass_set *set, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        sass_set_add(set, first + i);
}

static bool verify_dead(struct verifier *verifier, const struct flow_site *found,
                        struct sass_set claimed)
{
    struct sass_set spare;

    if (registers_next(&claimed, 0) == SASS_NO_REGISTER)
        return true;
    if (!flow_spare_registers(&verifier->program, found, &spare, verifier->error))
        return false;
    registers_remove(&claimed, &spare);
    return registers_next(&claimed, 0) == SASS_NO_REGISTER ||
           reject(verifier, "R%u is not dead", registers_next(&claimed, 0));
}

bool verify_allowed(struct verifier *verifier, uint32_t site_index, struct listing *listing)
{
    const struct flow_site *found = &verifier->program.sites[site_index];
    const struct manifest_site *site = verifier->claims[site_index];
    const struct manifest_rewrite *rewrite = &site->rewrite;
    uint32_t usable = flow_usable_registers(&verifier->program, found);
    uint32_t needed = manifest_registers_needed(site);

    listing->arch = verifier->program.arch;
    listing->site = site;
    listing->site_number = manifest_first_site_number(verifier->manifest) +
                           (uint32_t)(site - verifier->manifest->sites);
    listing->transfer = found->transfer;
    listing->replaced = sass_load(site->window);
    listing->has_frame = manifest_uses_stack(rewrite);
    listing->private_slot = rewrite->private_slot;
    listing->register_count = needed > usable ? needed : usable;
    listing->live_predicates = flow_live_predicates(&verifier->program, found);
    listing->writable_predicates = (uint8_t)rewrite->spare_predicates;
    if (rewrite->predicate != MANIFEST_NONE)
        listing->writable_predicates |= (uint8_t)(1U << rewrite->predicate);

    add_row(&listing->never_stored, rewrite->path_register, manifest_path_registers(rewrite));
    listing->added = listing->never_stored;
    if (!rewrite->scratch_saved)
        add_row(rewrite->scratch_dead ? &listing->dead : &listing->added, rewrite->scratch,
                rewrite->scratch_count);
    add_row(&listing->dead, rewrite->dead_register, rewrite->dead_count);
    return verify_dead(verifier, found, listing->dead);
}
