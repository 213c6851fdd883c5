/*
 * The verifier trusts neither the patched cubin nor the manifest. It reads the original again, and
 * accepts only if all of this holds:
 *
 *   sites.c      the manifest lists every dynamic transfer, with an outcome, a set and a precision
 *                that the original's evidence supports
 *   paths.c      calls and returns agree on each call path
 *   kernels.c    every kernel that reaches a check provides the registers, stack and parameter that
 *                it uses, cannot overflow its call path, and can still be launched as before
 *   container.c  no header, section or segment differs, but for the parts below
 *   code.c       each rewritten site branches to its own check, and no other instruction changed
 *   contract.c   on every path through a check, the transfer is taken only for a target of the set,
 *                with the program's state intact; and no target of the set is refused
 *   metadata.c   records, symbols and relocations describe the new code
 */
#include "verify/verify.h"

#include "flow/digest.h"
#include "verify/cfi/original.h"
#include "verify/context.h"

const struct manifest_rewrite *verify_rewrite_of(const struct verifier *verifier, size_t site)
{
    return verifier->claims[site] ? &verifier->claims[site]->rewrite : &manifest_no_rewrite;
}

uint64_t verify_new_offset(const struct verifier *verifier, uint32_t section, uint64_t offset)
{
    uint64_t inside = offset % SASS_INSN_BYTES;
    uint32_t site = offset > UINT32_MAX
                        ? FLOW_NONE
                        : flow_site_at(&verifier->program,
                                       (struct flow_place){section, (uint32_t)(offset - inside)});

    return site != FLOW_NONE && verifier->moved_to[site] ? verifier->moved_to[site] + inside
                                                         : offset;
}

static bool verify_identity(struct verifier *verifier)
{
    const struct manifest *manifest = verifier->manifest;
    const struct cubin *original = &verifier->program.cubin;
    struct digest module;
    struct digest policy;

    if (!digest_compute(original->image, &module, verifier->error) ||
        !flow_policy_digest(&verifier->program, manifest->profile, &policy, verifier->error))
        return false;
    if (!digest_equal(&module, &manifest->module_digest))
        return reject(verifier, "module_digest: the manifest is for another cubin");
    if (manifest->sm != original->sm)
        return reject(verifier, "arch: the cubin is for sm_%u, not sm_%u", original->sm,
                      manifest->sm);
    if (manifest->relocatable != (original->header.e_type == ET_REL))
        return reject(verifier, "relocatable: the cubin says otherwise");
    if (!digest_equal(&policy, &manifest->policy_digest))
        return reject(verifier, "policy_digest: the cubin and profile give other sets");
    return true;
}

static bool verify_bytes(struct verifier *verifier, struct bytes patched)
{
    const struct flow_program *program = &verifier->program;
    bool has_checks = false;

    for (size_t i = 0; i < program->cubin.section_count; i++)
        has_checks |= verifier->allowances[i].has_checks;
    if (has_checks != (patched.size > 0))
        return reject(verifier, has_checks ? "the manifest has checks, but there is no patch"
                                           : "there is a patch, but the manifest has no checks");
    if (!has_checks)
        return true;
    if (!cubin_open(patched, &verifier->patched, verifier->error)) {
        if (verifier->error->reason != REASON_NO_MEMORY)
            verifier->error->reason = REASON_VERIFY_FAILED;
        return error_context(verifier->error, "the patched cubin");
    }
    if (!verify_container(verifier))
        return false;
    for (size_t i = 0; i < program->unit_count; i++) {
        if (verifier->allowances[program->units[i].section].has_checks &&
            !verify_code(verifier, &program->units[i]))
            return false;
    }
    return verify_metadata(verifier);
}

bool verify_patch(struct bytes original, struct bytes patched, const struct manifest *manifest,
                  struct error *error)
{
    struct verifier verifier = {.manifest = manifest, .error = error};
    const struct flow_program *program = &verifier.program;

    if (!verify_open_original(original, manifest, &verifier.program, error))
        return false;
    verifier.claims = array_new(program->site_count, sizeof(void *), error);
    verifier.moved_to = array_new(program->site_count, sizeof(*verifier.moved_to), error);
    verifier.unspilled_bits = array_new(program->function_count, sizeof(uint32_t), error);
    verifier.allowances =
        array_new(program->cubin.section_count, sizeof(*verifier.allowances), error);

    bool accepted = verifier.claims && verifier.moved_to && verifier.unspilled_bits &&
                    verifier.allowances && verify_identity(&verifier) && verify_sites(&verifier) &&
                    verify_paths(&verifier) && verify_kernels(&verifier) &&
                    verify_bytes(&verifier, patched);

    free(verifier.claims);
    free(verifier.moved_to);
    free(verifier.unspilled_bits);
    free(verifier.allowances);
    cubin_close(&verifier.patched);
    flow_close(&verifier.program);
    return accepted;
}
