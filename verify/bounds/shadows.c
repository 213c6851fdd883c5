/* On every path, a shadow that is read has been captured since the stack pointer last moved. */
#include "flow/graph.h"
#include "flow/solver.h"
#include "verify/bounds/proof.h"

struct search {
    struct proof *proof;
    uint32_t *missing;       /* at each block's start, a mask of shadows */
    uint32_t *first_capture; /* of each block */
    uint32_t *first_access;
};

void note_shadow_use(struct proof *proof, const struct checked_access *claim)
{
    proof->shadows.read |= 1U << claim->pointer->shadow;
    proof->shadows.stored |= (uint32_t)claim->stores << claim->pointer->shadow;
}

static uint32_t pass_capture(const struct flow_capture *capture, uint32_t missing)
{
    if (capture->kind == FLOW_CAPTURE_SHADOW && missing >> capture->low & 1)
        return missing | 1U << capture->shadow;
    return capture->condition == SASS_PT && !capture->if_empty ? missing & ~(1U << capture->shadow)
                                                               : missing;
}

static bool step(void *context, uint32_t index, struct flow_solver *solver)
{
    const struct search *search = context;
    const struct proof *proof = search->proof;
    const struct flow_program *program = &proof->verifier->program;
    const struct flow_block *block = &program->blocks[index];
    const struct flow_site *call = flow_call_of(program, block);
    uint32_t own = index - proof->function->first_block;
    uint32_t missing = search->missing[own];
    size_t capture = search->first_capture[own];
    size_t access = search->first_access[own];

    for (uint32_t offset = block->start; offset < block->end; offset += SASS_INSN_BYTES) {
        for (; capture < proof->origins.capture_count &&
               proof->origins.captures[capture].anchor == offset;
             capture++)
            missing = pass_capture(&proof->origins.captures[capture], missing);
        for (; access < proof->access_count && proof->accesses[access].pointer->offset == offset;
             access++) {
            uint32_t shadow = proof->accesses[access].pointer->shadow;

            if (shadow != FLOW_NONE && (missing & proof->shadows.read) >> shadow & 1)
                return reject(proof->verifier, "%#x: some path to it captures no object", offset);
        }
        if (proof->unit->may_use_stack &&
            sass_may_write(program->arch, flow_insn(proof->unit, offset), SASS_SP))
            missing = UINT32_MAX;
    }
    if (call && !flow_call_keeps_shadows(&proof->verifier->survey, call))
        missing = UINT32_MAX;
    for (uint32_t i = 0; i < block->successor_count; i++) {
        uint32_t next = flow_successors(program, index)[i];
        uint32_t *theirs = &search->missing[next - proof->function->first_block];

        if (missing & ~*theirs)
            flow_wake(solver, next);
        *theirs |= missing;
    }
    return true;
}

static void find_firsts(const struct search *search)
{
    const struct proof *proof = search->proof;
    const struct flow_block *blocks =
        proof->verifier->program.blocks + proof->function->first_block;
    uint32_t capture = 0;
    uint32_t access = 0;

    for (uint32_t i = 0; i < proof->function->block_count; i++) {
        while (capture < proof->origins.capture_count &&
               proof->origins.captures[capture].anchor < blocks[i].start)
            capture++;
        while (access < proof->access_count &&
               proof->accesses[access].pointer->offset < blocks[i].start)
            access++;
        search->first_capture[i] = capture;
        search->first_access[i] = access;
    }
}

static bool verify_paths_capture(struct proof *proof)
{
    uint32_t count = proof->function->block_count;
    uint32_t *numbers = array_new(count, 3 * sizeof(*numbers), proof->verifier->error);

    if (!numbers)
        return false;

    struct search search = {proof, numbers, numbers + count, numbers + 2 * (size_t)count};
    const struct flow_problem problem = {
        .first_block = proof->function->first_block,
        .block_count = count,
        .step = step,
        .context = &search,
    };

    search.missing[0] = UINT32_MAX;
    find_firsts(&search);

    bool accepted = flow_solve(&proof->verifier->program, &problem, proof->verifier->error);

    free(numbers);
    return accepted;
}

/* With the shadows that these may be copied from. */
static uint32_t with_sources(const struct flow_origins *origins, uint32_t shadows)
{
    for (uint32_t before = 0; before != shadows;) {
        before = shadows;
        for (size_t i = 0; i < origins->capture_count; i++) {
            const struct flow_capture *capture = &origins->captures[i];

            if (capture->kind == FLOW_CAPTURE_SHADOW && shadows >> capture->shadow & 1)
                shadows |= 1U << capture->low;
        }
    }
    return shadows;
}

bool verify_shadows(struct proof *proof)
{
    const struct shadow_use *use = &proof->shadows;

    if (with_sources(&proof->origins, use->read) & use->skipped)
        return reject(proof->verifier, "a capture is missing");
    if (with_sources(&proof->origins, use->stored) & use->loose)
        return reject(proof->verifier, "a store's shadow may get a read-only object");
    return !use->read || verify_paths_capture(proof);
}
