/* Sums up what the checks that a kernel can reach ask of it, and holds that against the manifest.
 */
#include "verify/context.h"

#include "abi/private_param.h"
#include "flow/reach.h"
#include "verify/cfi/exports.h"
#include "verify/cfi/identities.h"

#include <string.h>

struct demands {
    bool any;
    bool stack;
    bool identity;
    uint32_t registers;
    uint32_t private_slot;
    uint32_t lowest_new_scratch;
    const struct manifest_rewrite *path; /* one that uses it, and a chained one if there is any */
    uint32_t widest_index;               /* of a call that can spill */
    uint32_t widest_kept;                /* the most bits that such a call leaves in the path */
    uint32_t unspilled_bits;
};

static uint32_t larger(uint32_t left, uint32_t right)
{
    return left > right ? left : right;
}

static bool add_demands(struct verifier *verifier, const struct manifest_site *site,
                        const struct flow_unit *unit, struct demands *demands)
{
    const struct manifest_rewrite *rewrite = &site->rewrite;

    demands->any = true;
    demands->registers = larger(demands->registers, manifest_registers_needed(site));
    demands->identity |= rewrite->form == FORM_KERNEL || rewrite->probe_count;
    demands->stack |= manifest_uses_stack(rewrite);
    if (manifest_uses_stack(rewrite) && !unit->has_stack)
        return reject(verifier, "a check uses the stack of code that has none");
    if (rewrite->scratch_count && !rewrite->scratch_saved && !rewrite->scratch_dead &&
        rewrite->scratch < demands->lowest_new_scratch)
        demands->lowest_new_scratch = rewrite->scratch;
    if (rewrite->private_slot != MANIFEST_NONE) {
        if (demands->private_slot != MANIFEST_NONE &&
            demands->private_slot != rewrite->private_slot)
            return reject(verifier, "its checks read the private parameter in different places");
        demands->private_slot = rewrite->private_slot;
    }
    if (!manifest_path_registers(rewrite))
        return true;
    if (demands->path && (demands->path->path_register != rewrite->path_register ||
                          demands->path->path_compact != rewrite->path_compact))
        return reject(verifier, "its checks keep the call path in different registers");
    if (!demands->path || rewrite->form == FORM_CHAIN)
        demands->path = rewrite;
    if (rewrite->form != FORM_CHAIN)
        return true;
    demands->widest_index = larger(demands->widest_index, manifest_path_growth(rewrite));
    demands->widest_kept =
        larger(demands->widest_kept, larger(rewrite->spill_bits, manifest_path_growth(rewrite)));
    return true;
}

static bool collect_demands(struct verifier *verifier, const struct flow_reach *reach,
                            struct demands *demands)
{
    const struct flow_program *program = &verifier->program;

    *demands = (struct demands){.private_slot = MANIFEST_NONE, .lowest_new_scratch = UINT32_MAX};
    for (size_t i = 0; i < reach->count; i++) {
        const struct flow_function *function = &program->functions[reach->functions[i]];

        demands->unspilled_bits =
            larger(demands->unspilled_bits, verifier->unspilled_bits[reach->functions[i]]);
        for (uint32_t k = function->first_site; k < function->first_site + function->site_count;
             k++) {
            if (verify_rewrite_of(verifier, k)->form != FORM_NONE &&
                !add_demands(verifier, verifier->claims[k], &program->units[function->unit],
                             demands))
                return false;
        }
    }
    return true;
}

static bool verify_registers(struct verifier *verifier, const struct flow_reach *reach,
                             const struct demands *demands, const struct manifest_kernel *kernel)
{
    const struct flow_program *program = &verifier->program;
    const struct manifest_rewrite *path = demands->path;
    uint32_t declared = flow_declared_registers(program, reach);
    uint32_t first_free = larger(declared, 2 * SASS_HIDDEN_REGISTERS) - SASS_HIDDEN_REGISTERS;
    uint32_t needed = larger(demands->registers + SASS_HIDDEN_REGISTERS, kernel->registers);

    if (path && (path->path_register < larger(first_free, PATH_LOWEST_REGISTER) ||
                 flow_calls_unknown_code(program, reach)))
        return reject(verifier, "other code may write the call path's registers");
    if (demands->widest_kept + demands->unspilled_bits + demands->widest_index > PATH_BITS)
        return reject(verifier, "the call path can outgrow its register");
    if (path)
        first_free = path->path_register + manifest_path_registers(path);
    if (demands->lowest_new_scratch < first_free)
        return reject(verifier, "scratch register R%u is in use", demands->lowest_new_scratch);
    if (kernel->added_registers != needed - kernel->registers)
        return reject(verifier, "added_registers: its checks need %u in all", needed);
    if (needed > flow_register_limit(program, reach))
        return reject(verifier, "with %u registers a launch could fail; the limit is %u", needed,
                      flow_register_limit(program, reach));
    return true;
}

static bool verify_param(struct verifier *verifier, const struct flow_function *function,
                         const struct demands *demands, const struct manifest_kernel *kernel)
{
    const struct flow_unit *unit = &verifier->program.units[function->unit];
    uint32_t offset = kernel->private_offset;

    if (demands->identity != (kernel->identity != 0))
        return reject(verifier, "identity: a kernel has one just if a check reads it");
    if (demands->private_slot == MANIFEST_NONE)
        return offset == MANIFEST_NONE || reject(verifier, "private_offset: no check reads it");
    if (demands->private_slot != (uint64_t)unit->meta->param_base + offset ||
        offset % PRIVATE_PARAM_ALIGNMENT)
        return reject(verifier, "private_offset: its checks read slot %#x", demands->private_slot);
    if (function->address_taken ||
        !cubin_meta_can_append(&verifier->program.cubin, unit->section, unit->meta, offset,
                               private_param_bytes(kernel->identity)))
        return reject(verifier, "private_offset: the kernel cannot take a parameter there");
    return true;
}

static bool verify_kernel(struct verifier *verifier, const struct flow_reach *reach,
                          const struct demands *demands, const struct manifest_kernel *kernel)
{
    const struct flow_function *function = &verifier->program.functions[reach->functions[0]];
    const struct flow_unit *unit = &verifier->program.units[function->unit];
    const struct cubin_meta *meta = unit->meta;
    bool grows_stack = demands->stack && meta->stack_bytes < CUBIN_STACK_UNBOUNDED / 2;

    if (!kernel || kernel->section != unit->section || strcmp(kernel->name, function->name) != 0)
        return reject(verifier, "expected %s, which reaches a check", function->name);
    if (kernel->registers != meta->registers || kernel->param_count != meta->param_count ||
        kernel->param_bytes != meta->param_bytes)
        return reject(verifier, "the original has %u registers, and %u parameters of %u bytes",
                      meta->registers, meta->param_count, meta->param_bytes);
    if (demands->stack && !unit->has_stack)
        return reject(verifier, "a check uses the stack of a kernel that has none");
    if (kernel->added_stack_bytes != (grows_stack ? CHECK_STACK_BYTES : 0))
        return reject(verifier, "added_stack_bytes: not what its checks use");
    if (!verify_registers(verifier, reach, demands, kernel) ||
        !verify_param(verifier, function, demands, kernel))
        return false;
    verifier->allowances[unit->section].kernel = kernel;
    verifier->allowances[unit->section].registers = kernel->registers + kernel->added_registers;
    return true;
}

static bool verify_all(struct verifier *verifier, struct flow_reach *reach)
{
    const struct manifest *manifest = verifier->manifest;
    size_t listed = 0;

    for (uint32_t i = 0; i < verifier->program.function_count; i++) {
        struct demands demands;

        if (!verifier->program.functions[i].is_kernel)
            continue;
        flow_reach_from(&verifier->program, i, reach);
        if (!collect_demands(verifier, reach, &demands) ||
            (demands.any &&
             !verify_kernel(verifier, reach, &demands,
                            listed < manifest->kernel_count ? &manifest->kernels[listed] : NULL)))
            return error_context(verifier->error, "kernels[%zu]", listed);
        listed += demands.any;
    }
    return listed == manifest->kernel_count ||
           reject(verifier, "kernels[%zu]: it reaches no check", listed);
}

bool verify_kernels(struct verifier *verifier)
{
    struct flow_reach reach;
    bool accepted = flow_reach_start(&verifier->program, &reach, verifier->error) &&
                    verify_exports(verifier) && verify_all(verifier, &reach) &&
                    verify_identities(verifier);

    flow_reach_free(&reach);
    return accepted;
}
