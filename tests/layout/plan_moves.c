#include "tests/layout/plan_moves.h"

#include "flow/flow.h"
#include "flow/slots.h"
#include "patch/plan.h"

static bool list_moves(const struct flow_survey *survey, struct trial trial,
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

bool plan_moves(struct bytes cubin, struct trial trial, struct manifest *manifest,
                struct error *error)
{
    struct flow_program program;
    struct flow_survey survey;

    if (!flow_open(cubin, NULL, &program, error))
        return false;

    bool planned =
        flow_survey(&program, &survey, error) && list_moves(&survey, trial, manifest, error);

    flow_survey_free(&survey);
    flow_close(&program);
    return planned;
}
