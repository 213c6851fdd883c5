#include "verify/cfi/identities.h"

static bool verify_return(struct verifier *verifier, const struct flow_site *exit,
                          const struct manifest_site *site)
{
    const struct flow_program *program = &verifier->program;
    const struct flow_list *callers = &program->functions[exit->function].callers;
    uint32_t previous = 0;

    for (size_t i = 0; i < callers->count; i++) {
        const struct flow_site *call = &program->sites[callers->items[i]];
        const struct flow_function *caller = &program->functions[call->function];
        const struct manifest_kernel *kernel =
            verifier->allowances[flow_unit_of(program, call)->section].kernel;

        if (!caller->is_kernel || caller->callers.count > 0 || !kernel)
            return reject(verifier, "targets[%zu]: its call is not in a kernel's own body", i);
        /* Rising identities are distinct. */
        if (site->targets[i].path_index != kernel->identity || kernel->identity <= previous ||
            kernel->identity >= site->rewrite.path_base)
            return reject(verifier, "targets[%zu]: its kernel's identity does not name it alone",
                          i);
        previous = kernel->identity;
    }
    return true;
}

bool verify_identities(struct verifier *verifier)
{
    for (size_t i = 0; i < verifier->program.site_count; i++) {
        const struct manifest_site *site = verifier->claims[i];

        if (site && site->rewrite.form == FORM_KERNEL &&
            !verify_return(verifier, &verifier->program.sites[i], site))
            return error_context(verifier->error, "sites[%td]", site - verifier->manifest->sites);
    }
    return true;
}
