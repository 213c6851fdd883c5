/* The policy of the layout trial, which no command has: every function moves that can. */
#ifndef WARPGUARD_TESTS_LAYOUT_PLAN_MOVES_H
#define WARPGUARD_TESTS_LAYOUT_PLAN_MOVES_H

#include "flow/flow.h"
#include "flow/slots.h"
#include "patch/plan.h"

struct trial {
    enum insertion insertion;
    uint32_t spaces;
    uint32_t stride; /* only every so many functions are listed */
};

static inline bool list_moves(const struct flow_survey *survey, struct trial trial,
                              struct manifest *manifest, struct error *error)
{
    const struct flow_program *program = survey->program;

    for (size_t i = 0; i < program->function_count; i += trial.stride) {
        const struct flow_function *function = &program->functions[i];
        const char *obstacle = survey->obstacles[i];
        struct manifest_move *move = ARRAY_PUSH(manifest->moves, manifest->move_count, error);

        if (!move)
            return false;
        *move = (struct manifest_move){
            .function = plan_copy_text(function->name, error),
            .section = program->units[function->unit].section,
            .offset = function->start,
            .insertion = trial.insertion,
            .spaces = trial.spaces,
            .reason = obstacle ? plan_copy_text(obstacle, error) : NULL,
        };
        if (!move->function || (obstacle && !move->reason))
            return false;
    }
    return true;
}

/* Adds to a plan for the cubin. The caller frees that, after a failure too. */
static inline bool plan_moves(struct bytes cubin, struct trial trial, struct manifest *manifest,
                              struct error *error)
{
    struct flow_program program;
    struct flow_survey survey;

    if (!flow_open_for(cubin, manifest->profile, NULL, &program, error))
        return false;

    bool planned =
        flow_survey(&program, &survey, error) && list_moves(&survey, trial, manifest, error);

    flow_survey_free(&survey);
    flow_close(&program);
    return planned;
}

#endif
