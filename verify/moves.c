/* Holds the manifest's list of moves against the original, and notes what it lets a patch change.
 */
#include "verify/context.h"

#include "image/frames.h"
#include "image/lines.h"

/* Saying that a function stays is always safe. */
static bool verify_move(struct verifier *verifier, const struct manifest_move *move,
                        uint32_t *least_function)
{
    uint32_t function =
        flow_function_at(&verifier->program, (struct flow_place){move->section, move->offset});

    if (function == FLOW_NONE || function < *least_function)
        return reject(verifier, "offset: no function starts there, or it is out of order");
    *least_function = function + 1;
    if (move->reason)
        return true;
    if (verifier->survey.obstacles[function])
        return reject(verifier, "it cannot move: %s", verifier->survey.obstacles[function]);
    verifier->moves[function] = move;
    verifier->allowances[move->section].has_copies = true;
    return true;
}

bool verify_moves(struct verifier *verifier)
{
    const struct manifest *manifest = verifier->manifest;
    uint32_t least_function = 0;

    if (!manifest->move_count && manifest->bounds == BOUNDS_OFF)
        return true;
    if (!flow_survey(&verifier->program, &verifier->survey, verifier->error))
        return false;
    for (size_t i = 0; i < manifest->move_count; i++) {
        if (!verify_move(verifier, &manifest->moves[i], &least_function))
            return error_context(verifier->error, "moves[%zu]", i);
    }
    return true;
}

void verify_allow_debug_data(struct verifier *verifier)
{
    const struct cubin *original = &verifier->program.cubin;

    for (uint32_t i = 1; i < original->section_count; i++) {
        verifier->allowances[i].has_lines = lines_is_table(original, i);
        verifier->allowances[i].has_frames = frames_is_table(original, i);
    }
}
