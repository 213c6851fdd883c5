#include "flow/flow.h"

#include "flow/graph.h"
#include "flow/liveness.h"
#include "flow/stages/stages.h"

static bool analyse(struct flow_program *program, enum profile profile,
                    const struct flow_precedent *precedent, struct error *error)
{
    if (!flow_scan(program, error))
        return false;
    program->worklist = array_new(program->function_count, sizeof(*program->worklist), error);
    if (!program->worklist)
        return false;
    if (program->cubin.header.e_type != ET_EXEC)
        return true;
    if (!flow_read_evidence(program, error) || !flow_build_graph(program, error) ||
        !flow_list_callers(program, SITE_DIRECT_CALL, error) || !flow_find_effects(program, error))
        return false;
    flow_check_operands(program);
    return flow_resolve_indirect_calls(program, precedent, error) &&
           flow_list_callers(program, SITE_INDIRECT_CALL, error) &&
           flow_find_components(program, error) &&
           (profile != PROFILE_SHARED || flow_find_exports(program, error)) &&
           flow_follow_returns(program, error) && flow_excuse_dead_returns(program, error) &&
           flow_find_liveness(program, error);
}

static bool open_program(struct bytes cubin, enum profile profile,
                         const struct flow_precedent *precedent, struct flow_program *program,
                         struct error *error)
{
    if (!cubin_open(cubin, &program->cubin, error))
        return false;
    if (!precedent || !precedent->lacked_decoder)
        program->arch = sass_arch_find(program->cubin.sm);
    program->metas = cubin_meta_read(&program->cubin, error);
    program->steps_left = FLOW_MAX_STEPS + cubin.size / SASS_INSN_BYTES * FLOW_MAX_STEPS_PER_INSN;
    if (program->metas && (!program->arch || (analyse(program, profile, precedent, error) &&
                                              flow_check_limits(program, error))))
        return true;
    flow_close(program);
    return false;
}

bool flow_open_for(struct bytes cubin, enum profile profile, const struct flow_precedent *precedent,
                   struct flow_program *program, struct error *error)
{
    *program = (struct flow_program){0};
    return open_program(cubin, profile, precedent, program, error);
}

bool flow_open_whole(struct bytes cubin, enum profile profile,
                     const struct flow_precedent *precedent, struct flow_program *program,
                     struct error *error)
{
    *program = (struct flow_program){.whole = true};
    return open_program(cubin, profile, precedent, program, error);
}

void flow_close(struct flow_program *program)
{
    for (size_t i = 0; i < program->function_count; i++) {
        free(program->functions[i].callers.items);
        free(program->functions[i].returns.items);
        free(program->functions[i].called_prototypes.items);
    }
    for (size_t i = 0; i < program->site_count; i++) {
        free(program->sites[i].targets.items);
        free(program->sites[i].driver_symbols.items);
    }
    free(program->units);
    free(program->unit_of_section);
    free(program->functions);
    free(program->sites);
    free(program->exports);
    free(program->blocks);
    free(program->successors.items);
    free(program->predecessors);
    free(program->live);
    free(program->kills);
    free(program->unsettled);
    free(program->metas);
    free(program->worklist);
    cubin_close(&program->cubin);
    *program = (struct flow_program){0};
}
