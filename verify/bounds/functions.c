/* Finds the functions that the manifest lists for their accesses, and notes which of them move. */
#include "verify/context.h"

static bool has_checks(const struct manifest_function *claim)
{
    for (size_t i = 0; i < claim->access_count; i++) {
        if (claim->accesses[i].outcome == ACCESS_BOUNDED ||
            claim->accesses[i].outcome == ACCESS_CONFINED)
            return true;
    }
    return false;
}

static bool verify_function(struct verifier *verifier, const struct manifest_function *claim,
                            uint32_t *least_function)
{
    const struct flow_program *program = &verifier->program;
    uint32_t function =
        flow_function_at(program, (struct flow_place){claim->section, claim->offset});

    if (function == FLOW_NONE || function < *least_function)
        return reject(verifier, "offset: no function starts there, or it is out of order");
    *least_function = function + 1;
    verifier->provisions[function] = (struct provision){
        .claim = claim,
        .has_checks = has_checks(claim),
        .registers = SASS_MAX_REGISTERS,
        .stack_bytes = MAX_ADDED_STACK_BYTES,
    };
    if (!verifier->provisions[function].has_checks)
        return true;
    if (verifier->survey.obstacles[function])
        return reject(verifier, "it cannot move: %s", verifier->survey.obstacles[function]);
    if (verifier->moves[function])
        return reject(verifier, "it is among the moves too");
    if (program->units[program->functions[function].unit].shared)
        return reject(verifier, "its checks cannot run with another module's code");
    if (claim->private_slot != MANIFEST_NONE && claim->private_slot > UINT16_MAX)
        return reject(verifier, "private_slot: it is out of range");
    verifier->allowances[claim->section].has_copies = true;
    verifier->allowances[claim->section].has_bounds = true;
    return true;
}

bool verify_functions(struct verifier *verifier)
{
    const struct manifest *manifest = verifier->manifest;
    uint32_t least_function = 0;

    if (manifest->bounds == BOUNDS_OFF && manifest->function_count)
        return reject(verifier, "functions: there are none without bounds");
    for (size_t i = 0; i < manifest->function_count; i++) {
        if (!verify_function(verifier, &manifest->functions[i], &least_function))
            return error_context(verifier->error, "functions[%zu]", i);
    }
    return true;
}
